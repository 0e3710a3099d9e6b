// site.js. It runs before the page is drawn, so that the wrong theme never flashes.
import { byId, element } from "./dom";
import { startSearch } from "./search-box";
import { restoreTheme, startThemeButton } from "./theme";

const NOTICE_MS = 1500;

function addCopyButton(block: Element): void {
  const button = element("button", { type: "button", textContent: "Copy", ariaLive: "polite" });
  button.addEventListener("click", async () => {
    const code = block.querySelector("code") ?? block;
    const commands = [...code.querySelectorAll("kbd")].map(({ textContent }) => textContent);
    try {
      await navigator.clipboard.writeText(commands.join("\n") || code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(code);
      button.textContent = "Press Ctrl-C";
    }
    setTimeout(() => button.replaceChildren("Copy"), NOTICE_MS);
  });
  block.prepend(button);
}

function startMenu(): void {
  const button = byId("menu-button");
  const list = byId("page-list");
  // Not scrollIntoView, after which Tab would pass over the skip link.
  function showCurrentPage(): void {
    list.scrollTop = (list.querySelector<HTMLElement>("[aria-current]")?.offsetTop ?? 0) - list.clientHeight / 2;
  }
  button.addEventListener("click", () => {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
    showCurrentPage();
    // The rest of the header lies between the button and the list. A closed list takes no focus.
    list.focus({ preventScroll: true });
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape" || button.ariaExpanded !== "true") return;
    button.ariaExpanded = "false";
    button.focus();
  });
  // A search hit may lie on this same page, behind the menu.
  byId("search-box").addEventListener("focus", () => button.setAttribute("aria-expanded", "false"));
  showCurrentPage();
}

const root = new URL("..", (document.currentScript as HTMLScriptElement).src);
restoreTheme();
document.addEventListener("DOMContentLoaded", () => {
  startThemeButton();
  startSearch(root);
  startMenu();
  document.querySelectorAll(".code").forEach(addCopyButton);
});
