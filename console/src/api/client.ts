import { notifications } from "@mantine/notifications";
import { QueryClient, useMutation } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Api = components["schemas"];
export type Load = Api["Load-Input"];

export const queries = new QueryClient({ defaultOptions: { queries: { retry: false } } });
export const api = createClient<paths>();

export function csrfToken(): string {
  return queries.getQueryData<Api["Session"]>(["session"])?.csrf_token ?? "";
}

api.use({
  onRequest({ request }) {
    request.headers.set("X-CSRF-Token", csrfToken());
  },
  onResponse({ response }) {
    if (response.status === 401) void queries.invalidateQueries({ queryKey: ["session"] });
  },
});

/** The reply's body. A refusal is thrown, with the server's own words. */
export async function body<T>(call: Promise<{ data?: T; error?: Api["Failure"]; response: Response }>): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new Error("The server does not answer. Check that it is running.");
  });
  if (!response.ok) throw new Error(error?.error ?? `The server answered ${response.status}. Its log may say why.`);
  return data as T;
}

/** A change, after which what is on the page is fetched again. A form shows its own error; else a notice does. */
export function useChange<Given, Result>(
  change: (given: Given) => Promise<Result>,
  { onSuccess, inForm }: { onSuccess?: (result: Result, given: Given) => void; inForm?: boolean } = {},
) {
  return useMutation({
    mutationFn: change,
    onSuccess(result, given) {
      onSuccess?.(result, given);
      void queries.invalidateQueries({ predicate: (query) => query.queryKey[0] !== "preview" });
    },
    onError(error) {
      if (!inForm) notifications.show({ color: "red", message: error.message });
    },
  });
}
