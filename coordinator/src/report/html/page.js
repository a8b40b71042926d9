// Searches and filters the changes. It only hides and shows what the page has already.

/** With no more matches than this, their projects are opened. */
const FEW = 200;

/**
 * @typedef {object} Project
 * @property {HTMLDetailsElement} panel
 * @property {boolean} startsOpen
 * @property {{row: HTMLElement, text: string}[]} changes Each with the text that a search looks in.
 */

/** @returns {Project[]} */
function readProjects() {
  const panels = /** @type {NodeListOf<HTMLDetailsElement>} */ (document.querySelectorAll(".project"));
  return Array.from(panels, (panel) => {
    const name = panel.querySelector("summary span")?.textContent;
    const rows = Array.from(panel.querySelectorAll("article"));
    const changes = rows.map((row) => ({ row, text: `${name} ${row.textContent}`.toLowerCase() }));
    return { panel, startsOpen: panel.open, changes };
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {Project[]} projects
 */
function filter(form, projects) {
  const chosen = new FormData(form);
  const words = String(chosen.get("words")).toLowerCase().split(/\s+/).filter(Boolean);
  const [states, kind, loss] = [chosen.getAll("state"), chosen.get("kind"), chosen.has("loss")];
  let [matches, all] = [0, 0];
  for (const { panel, changes } of projects) {
    const before = matches;
    for (const { row, text } of changes) {
      const fits =
        words.every((word) => text.includes(word)) &&
        (states.length === 0 || states.includes(row.dataset.state ?? "")) &&
        (!kind || row.dataset.kind === kind) &&
        (!loss || "loss" in row.dataset);
      row.toggleAttribute("hidden", !fits);
      matches += Number(fits);
    }
    panel.toggleAttribute("hidden", matches === before);
    all += changes.length;
  }
  for (const { panel, startsOpen } of projects) {
    panel.open = matches === all ? startsOpen : !panel.hidden && matches <= FEW;
  }
  form.querySelector("output")?.replaceChildren(`${matches} of ${all}`);
}

const form = document.querySelector("form");
if (form) {
  const projects = readProjects();
  form.hidden = false;
  form.addEventListener("input", () => filter(form, projects));
  form.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("keydown", (event) => {
    const search = form.querySelector("input");
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search?.focus();
    }
  });
  filter(form, projects);
}
