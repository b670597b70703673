// Arrow keys, Page Up and Down, Home and End among the children of a CSS grid.

const ROWS_A_PAGE = 10;

export function watchGridKeys(grid, current, moveTo) {
  grid.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const options = [...grid.children];
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      PageUp: -columns * ROWS_A_PAGE,
      PageDown: columns * ROWS_A_PAGE,
      Home: -options.length,
      End: options.length,
    }[event.key];
    if (!step || !options.length) return;
    event.preventDefault();
    const from = options.indexOf(current());
    const to = from < 0 && event.key !== "End" ? 0 : from + step;
    if (event.key === "ArrowUp" && to < 0) return;
    const option = options[Math.min(Math.max(to, 0), options.length - 1)];
    moveTo(option);
    option.scrollIntoView({ block: "nearest" });
  });
}
