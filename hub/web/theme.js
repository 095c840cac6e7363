const THEME_KEY = "vitals.theme";

/**
 * Follows the system's light or dark, until `button` chooses the other.
 * @param {HTMLElement} button
 */
export function offerThemes(button) {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const system = () => (systemIsDark.matches ? "dark" : "light");
  const current = () => localStorage.getItem(THEME_KEY) ?? system();
  const other = () => (current() === "dark" ? "light" : "dark");

  function apply() {
    document.documentElement.dataset.theme = current();
    button.textContent = other() === "dark" ? "Dark theme" : "Light theme";
  }

  button.addEventListener("click", () => {
    if (other() === system()) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, other());
    apply();
  });
  systemIsDark.addEventListener("change", apply);
  apply();
}
