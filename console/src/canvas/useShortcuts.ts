import { useWindowEvent } from "@mantine/hooks";

/** By key, such as "mod+shift+z". None acts while a dialog is open and, but for saving, while one is typing. */
export function useShortcuts(actions: Record<string, (() => void) | undefined>) {
  useWindowEvent("keydown", (event) => {
    const name = [(event.ctrlKey || event.metaKey) && "mod", event.shiftKey && "shift", event.key?.toLowerCase()]
      .filter(Boolean)
      .join("+");
    const isTyping = (event.target as Element).closest?.("input, textarea") && name !== "mod+s";
    const isCopyingText = name === "mod+c" && !getSelection()?.isCollapsed;
    if (!actions[name] || isTyping || isCopyingText || document.querySelector('[role="dialog"], [role="menu"]')) return;
    event.preventDefault();
    actions[name]();
  });
}
