import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { parseJson } from "./ordered";

/** Asks once typing has paused, and keeps the last answer on show meanwhile. */
export function usePreview<Input, Result>(name: string, input: Input | null, ask: (input: Input) => Promise<Result>) {
  const now = JSON.stringify(input);
  const [debounced] = useDebouncedValue(now, 400);
  const { data, error, isFetching } = useQuery({
    queryKey: ["preview", name, debounced],
    queryFn: () => ask(parseJson(debounced)),
    enabled: debounced !== "null",
    placeholderData: keepPreviousData,
    staleTime: 30_000,
    refetchOnWindowFocus: false,
  });
  return { data: input ? data : undefined, error: input ? error : null, isBusy: isFetching || now !== debounced };
}
