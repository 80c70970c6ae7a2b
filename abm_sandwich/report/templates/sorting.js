addEventListener("DOMContentLoaded", () => {
  const table = document.querySelector("table.overview");
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator(undefined, { numeric: true });

  function sortBy(header) {
    const isText = header.dataset.sort === "text";
    const was = header.getAttribute("aria-sort");
    const ascending = was ? was === "descending" : isText;
    const rows = [...body.rows].map((row) => {
      const cell = row.cells[header.cellIndex];
      return { row, key: isText ? cell.textContent : parseFloat(cell.dataset.value) };
    });
    const compare = isText ? collator.compare : (a, b) => a - b;
    // Rows without a value come last in either direction.
    rows.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key)
      || (ascending ? 1 : -1) * compare(a.key, b.key));
    for (const { row } of rows) body.append(row);
    for (const other of headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  }

  for (const header of headers.filter((each) => each.dataset.sort)) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(header));
  }
});
