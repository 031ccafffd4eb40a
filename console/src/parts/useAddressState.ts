import { useSearchParams } from "react-router";

/** State that lives in the address, so that a link or a reload brings it back. */
export function useAddressState() {
  const [state, setState] = useSearchParams();
  function change(values: Record<string, string | null>) {
    const next = new URLSearchParams(window.location.search);
    for (const [name, value] of Object.entries(values)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    setState(next, { replace: true });
  }
  return [state, change] as const;
}
