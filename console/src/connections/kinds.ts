import { useQuery } from "@tanstack/react-query";
import { type Api, api, body } from "../api/client";

export type Kind = Api["Address"]["kind"];

export const KINDS: Record<Kind, string> = {
  database: "Database",
  s3: "S3",
  sftp: "SFTP",
  ftp: "FTP",
  mail: "Mail",
  http: "Web",
};

export function useConnections() {
  return useQuery({ queryKey: ["connections"], queryFn: () => body(api.GET("/api/connections")) });
}

/** Whether a job of this owner's can name it. */
export function isUsable(connection: Api["Connection"], owner: string, kinds: Kind[]): boolean {
  return kinds.includes(connection.address.kind) && (connection.is_shared || connection.owner === owner);
}

export function describe({ kind, host, port, user, database }: Api["Address"]): string {
  const server = `${host || "Amazon S3"}${port ? `:${port}` : ""}`;
  return kind === "s3" ? server : `${user ? `${user}@` : ""}${server}${database ? `/${database}` : ""}`;
}
