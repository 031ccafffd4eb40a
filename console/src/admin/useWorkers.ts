import { useQuery } from "@tanstack/react-query";
import { api, body } from "../api/client";

export function useWorkers() {
  return useQuery({ queryKey: ["workers"], queryFn: () => body(api.GET("/api/workers")), refetchInterval: 2000 });
}
