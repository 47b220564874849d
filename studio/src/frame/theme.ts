import { useLayoutEffect, useSyncExternalStore } from "react";
import { keptStore } from "../ui/store";

/** "light" or "dark"; anything else follows the system. */
export const chosenTheme = keptStore("lattice.theme");

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function followSystem(listener: () => void) {
  systemIsDark.addEventListener("change", listener);
  return () => systemIsDark.removeEventListener("change", listener);
}

function useTheme(): "light" | "dark" {
  const chosen = chosenTheme.useValue();
  const isDark = useSyncExternalStore(followSystem, () => systemIsDark.matches);
  if (chosen === "light" || chosen === "dark") return chosen;
  return isDark ? "dark" : "light";
}

export function useAppliedTheme() {
  const theme = useTheme();
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
}
