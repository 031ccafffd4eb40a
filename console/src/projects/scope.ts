import { useQuery } from "@tanstack/react-query";
import { type Api, api, body } from "../api/client";
import { followRename, inProject, PROJECT } from "../api/project";
import { useMe } from "../shell/session";

export const ROLES: Record<Api["Role"], string> = {
  viewer: "Reads jobs, runs, logs and rejects.",
  operator: "Also starts, stops, pauses and replays.",
  editor: "Also changes jobs, connections and uploads.",
  owner: "Also chooses members and tokens, and moves jobs out.",
};

/** Also by a name that it once had. */
export function projectNamed(projects: Api["Project"][] | undefined, name: string | undefined) {
  return projects?.find((each) => each.name === name || each.former_names.includes(name ?? ""));
}

export function useProjects() {
  return useQuery({
    queryKey: ["projects"],
    async queryFn() {
      const projects = await body(api.GET("/api/projects", { headers: inProject("") }));
      followRename(projectNamed(projects, PROJECT)?.name ?? PROJECT);
      return projects;
    },
    staleTime: 30_000,
  });
}

/** Whose a new job or connection will be. */
export function useNewOwner(): string {
  const me = useMe();
  return PROJECT || me.name;
}

/** The owner's name if it is a project's, and else "". */
export function useProjectOf(owner: string | undefined): string {
  return projectNamed(useProjects().data, owner)?.name ?? "";
}

/** For leaving out buttons that would be refused. Whoever can see a personal job may do everything with it. */
export function useAllows(): (action: Api["Action"], owner: string) => boolean {
  const { data } = useProjects();
  return (action, owner) => projectNamed(data, owner)?.actions.includes(action) ?? true;
}
