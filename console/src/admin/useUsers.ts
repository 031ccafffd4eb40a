import { useQuery } from "@tanstack/react-query";
import { api, body } from "../api/client";
import { useMe } from "../shell/session";

/** Only an Admin gets any. */
export function useUsers() {
  return useQuery({ queryKey: ["users"], queryFn: () => body(api.GET("/api/users")), enabled: useMe().is_admin });
}
