// Conveniences only: all the content is in the HTML. Names are only ever handled as text.
"use strict";

const FIRST_ROWS = 25;
const MORE_ROWS = 500;
const byId = (id) => document.getElementById(id);
const wanted = (input) => input.value.trim().toLowerCase();

function setUpTheme(button) {
  let dark = matchMedia("(prefers-color-scheme: dark)").matches;
  button.hidden = false;
  button.addEventListener("click", () => {
    dark = !dark;
    document.documentElement.style.colorScheme = dark ? "dark" : "light";
  });
}

function setUpMap(map, input, detail) {
  const tiles = [...map.querySelectorAll(".tile")];
  const describe = (tile) => {
    detail.hidden = !tile;
    detail.textContent = tile ? tile.title : "";
  };
  for (const type of ["click", "focusin"]) {
    map.addEventListener(type, (event) => {
      if (event.target !== detail) describe(event.target.closest(".tile"));
    });
  }
  input.hidden = false;
  input.addEventListener("input", () => {
    const text = wanted(input);
    const found = tiles.filter((tile) => !tile.classList.toggle("dimmed", !tile.title.toLowerCase().includes(text)));
    describe(found.length === 1 ? found[0] : null);
  });
}

// A long list shows its first rows. Filtering searches them all.
function setUpList(input) {
  const list = byId(input.dataset.filters);
  const rows = [...list.children];
  const more = Object.assign(document.createElement("button"), { className: "more" });
  let limit = FIRST_ROWS;
  const show = () => {
    const text = wanted(input);
    let matches = 0;
    for (const row of rows) {
      row.hidden = (text && !row.textContent.toLowerCase().includes(text)) || ++matches > limit;
    }
    more.hidden = matches <= limit;
    more.textContent = `Show more (${(matches - limit).toLocaleString("en")} left)`;
  };
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    show();
  });
  input.addEventListener("input", () => {
    limit = FIRST_ROWS;
    show();
  });
  input.hidden = false;
  list.closest("section").append(more);
  show();
}

setUpTheme(byId("theme"));
setUpMap(byId("map"), byId("find"), byId("detail"));
document.querySelectorAll("[data-filters]").forEach(setUpList);
