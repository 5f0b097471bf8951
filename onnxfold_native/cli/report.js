// A click on the head of a column sorts the models by it. Failures stay first.
for (const button of document.querySelectorAll(".models th button")) {
  button.addEventListener("click", () => {
    const head = button.parentElement, body = head.closest("table").tBodies[0];
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.parentElement.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const failed = row => row.classList.contains("failed");
    const cell = row => row.cells[head.cellIndex];
    const number = row => Number(cell(row).dataset.number ?? -1);
    const compare = (a, b) => number(a) - number(b) || cell(a).textContent.localeCompare(cell(b).textContent);
    const rows = [...body.rows].sort((a, b) => failed(b) - failed(a) || sign * compare(a, b));
    for (const row of rows) body.append(row);
  });
}
