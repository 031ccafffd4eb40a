import { api, body } from "./client";

/** It takes the place of an earlier upload of its name. */
export function upload(file: File) {
  return body(
    api.PUT("/api/uploads/{name}", {
      params: { path: { name: file.name } },
      body: file.name,
      bodySerializer: () => file,
      headers: { "Content-Type": "application/octet-stream" },
    }),
  );
}
