import { type CSSVariablesResolver, createTheme } from "@mantine/core";

const helpBelow = { inputWrapperOrder: ["label", "input", "description", "error"] };

export const theme = createTheme({
  fontFamily: '"Inter Variable", system-ui, sans-serif',
  primaryColor: "indigo",
  primaryShade: { light: 8, dark: 7 },
  defaultRadius: "md",
  cursorType: "pointer",
  headings: { fontWeight: "600", sizes: { h1: { fontSize: "1.4rem" }, h2: { fontSize: "0.95rem" } } },
  colors: {
    dark: [
      "#dfe2e8",
      "#b8bdc9",
      "#969dad",
      "#6a7183",
      "#363b48",
      "#2b303b",
      "#22262f",
      "#1a1d24",
      "#14161c",
      "#0f1116",
    ],
  },
  components: {
    Paper: { defaultProps: { withBorder: true } },
    Table: { defaultProps: { horizontalSpacing: "md", verticalSpacing: 9 } },
    Badge: { defaultProps: { variant: "light", radius: "sm", tt: "none", fw: 550, miw: "max-content" } },
    Text: { defaultProps: { size: "sm" } },
    Anchor: { defaultProps: { size: "sm" } },
    InputWrapper: { defaultProps: helpBelow },
    Select: { defaultProps: { allowDeselect: false, checkIconPosition: "right" } },
    Modal: { defaultProps: { centered: true, closeButtonProps: { "aria-label": "Close" } } },
  },
});

export const colours: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--page": "#f7f8fa",
    "--line": "#e5e7ec",
    "--mantine-color-dimmed": "#646b7a",
    "--mantine-color-placeholder": "#868e9b",
    "--mantine-color-yellow-light": "#fff8e1",
    "--mantine-color-red-light": "#fff0f0",
  },
  dark: {
    "--page": "#14161c",
    "--line": "#2b303b",
    "--mantine-color-error": "#ff8787",
    // The library's are almost white, so that Remove would look like plain text.
    "--mantine-color-red-light-color": "#ff8787",
    "--mantine-color-indigo-light-color": "#bac8ff",
    "--mantine-color-red-light": "#3a2026",
    "--mantine-color-yellow-light": "#37301c",
  },
});
