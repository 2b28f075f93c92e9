// A table too wide for the page is set tighter. If that is not enough, or a sentence is left in a
// narrow column, it becomes one block a row, with each cell under its column's name.
addEventListener("DOMContentLoaded", () => {
  const columnNames = (table) => {
    const names = [];
    for (const row of table.tHead.rows) {
      const spread = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent.trim()));
      spread.forEach((name, column) => name && (names[column] ??= []).push(name));
    }
    return Array.from(names, (parts) => ({ name: parts?.at(-1) ?? "", group: parts?.at(-2) }));
  };
  // A heading over several columns gets a line of its own, which shows only in a block.
  const nameGroups = (row) => {
    let last;
    for (const cell of row.querySelectorAll("td[data-group]:not(.blank)")) {
      if (cell.dataset.group === last) continue;
      last = cell.dataset.group;
      cell.before(Object.assign(document.createElement("td"), { className: "group", textContent: last }));
    }
  };
  for (const table of document.querySelectorAll("article table:has(thead):has(tbody)")) {
    const names = columnNames(table);
    // From the right, because a heading that spans rows leaves later rows short on the left.
    const columnOf = (cell) => names.at(cell.cellIndex - cell.parentElement.cells.length);
    const longCells = [...table.querySelectorAll("tbody td")].filter((cell) => cell.textContent.length > 25);
    const hasLongText = new Set(longCells.map((cell) => columnOf(cell).name));
    for (const row of table.tBodies[0].rows) {
      [...row.cells].forEach((cell) => {
        const { name, group } = columnOf(cell);
        Object.assign(cell.dataset, { column: name }, group && { group });
        cell.classList.toggle("long", hasLongText.has(name));
        if (name === "outcome") cell.dataset.outcome = cell.textContent;
        cell.classList.toggle("unbroken", !/[a-z(]/i.test(cell.textContent));
        cell.classList.toggle("blank", /^[–\s]*$/.test(cell.textContent));
      });
      nameGroups(row);
    }
    const fit = () => {
      const room = table.parentElement;
      table.classList.remove("tight", "stacked");
      for (const layout of ["tight", "stacked"]) {
        if (room.scrollWidth > room.clientWidth + 1) table.classList.add(layout);
      }
      const isCramped = ({ textContent: { length }, clientWidth: width }) =>
        (length > 60 && width < 170) || (length > 25 && width < 110);
      const isVerdict = table.querySelector("[data-outcome]");
      if (isVerdict || [...table.querySelectorAll("td")].some(isCramped)) table.classList.add("stacked");
    };
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(table.parentElement);
  }
});
