import { useQuery } from "@tanstack/react-query";
import { type Api, api, body, queries } from "../api/client";

export function useSession() {
  return useQuery({ queryKey: ["session"], queryFn: () => body(api.GET("/api/session")), staleTime: 60_000 });
}

/** For pages inside the shell, which shows them only to someone who is signed in. */
export function useMe(): Api["User"] {
  return useSession().data?.user ?? { id: 0, name: "", is_admin: false, is_active: false };
}

export function enter(session: Api["Session"]) {
  // Nothing that the last user saw may show to this one.
  queries.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" });
  queries.setQueryData(["session"], session);
}

export async function signOut() {
  await api.DELETE("/api/session");
  sessionStorage.clear();
  window.location.assign("/");
}
