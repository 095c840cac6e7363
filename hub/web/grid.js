// Clusters by addons. Only the rows near the viewport are asked for and drawn.

import { draw, h } from "./dom.js";
import { clusterRow, headerRow } from "./grid-rows.js";
import { pointedAt, withPins } from "./pointer.js";

/** Rows are drawn in blocks, so that most scrolling draws nothing. */
const BLOCK_ROWS = 4;
const FETCHED_BEYOND = 32;
const ROW_PX = { least: 40, most: 56 };
/** Below this, a column has room for a mark but not for words. */
const WORDY_COLUMN_PX = 124;
const NAME_COLUMN_PX = 300;

export class Grid {
  #head = h("div", { class: "grid-head", role: "rowgroup" });
  #body = h("div", { class: "grid-body", role: "rowgroup" });
  #empty = h("p", { class: "grid-empty quiet" });
  element = h("div", { class: "grid card answer", role: "grid", tabindex: 0, "aria-label": "Clusters by addons, worst first" }, this.#head, this.#body, this.#empty);

  /** @type {{ fleet: Fleet, offset: number, filters: Query } | undefined} */
  #answer;
  /** Row -1 is the addons' names, and column 0 the clusters'. */
  #cursor = { row: 0, column: 0 };
  #rowPx = ROW_PX.least;
  #drawn = { first: 0, end: 0 };
  /** The rows are those of other filters. */
  #isRewound = false;
  #fetchRows;

  /** @param {() => void} fetchRows called when rows are in view that the last answer lacks */
  constructor(fetchRows) {
    this.#fetchRows = fetchRows;
    this.element.addEventListener("scroll", () => {
      this.#drawIfMoved();
    });
    this.element.addEventListener("keydown", (event) => {
      this.#onKey(event);
    });
    this.element.addEventListener("click", ({ target }) => {
      if (target instanceof Element) this.#putCursorOn(target);
    });
    new ResizeObserver(() => {
      if (!this.#answer || !this.element.isConnected) return;
      const { fleet } = this.#answer;
      this.#fit(fleet);
      if (this.#isDense(fleet) === this.element.classList.contains("dense")) this.#drawIfMoved();
      else this.#draw();
    }).observe(this.element);
  }

  /** The rows to ask the hub for. */
  wanted() {
    // Until it has rows, the grid has no height of its own.
    const { first, end } = this.#inView(innerHeight);
    const offset = Math.max(0, first - FETCHED_BEYOND);
    return { offset, limit: end + FETCHED_BEYOND - offset };
  }

  rewind() {
    this.#cursor.row = 0;
    this.element.scrollTop = 0;
    this.#isRewound = true;
  }

  /** Gives what brings back the rows, the cursor and the scrolling as they are now. */
  bookmark() {
    const [answer, cursor, { scrollLeft, scrollTop }] = [this.#answer, { ...this.#cursor }, this.element];
    return () => {
      [this.#answer, this.#cursor] = [answer, { ...cursor }];
      if (answer) this.#fit(answer.fleet);
      this.element.scrollTo(scrollLeft, scrollTop);
      this.#draw();
    };
  }

  /** The clusters under the pointer and the cursor, which keep their rows when the order changes. */
  pins() {
    if (this.#isRewound) return [];
    const pointed = pointedAt(".grid-body .row");
    const rows = new Set([pointed ? rowOf(pointed) : -1, this.element === document.activeElement ? this.#cursor.row : -1]);
    return [...rows].flatMap((row) => {
      const name = this.#cluster(row)?.name;
      return name ? [{ name, row }] : [];
    });
  }

  /**
   * @param {Fleet} fleet
   * @param {number} offset the row of its first cluster
   * @param {Query} filters
   * @param {(FleetCluster | undefined)[]} strayed pinned clusters that `fleet` lacks
   */
  show(fleet, offset, filters, strayed) {
    const known = [...fleet.clusters, ...strayed];
    const pins = this.pins().flatMap(({ name, row }) => {
      const item = known.find((cluster) => cluster?.name === name);
      return item && row >= offset && row <= offset + fleet.clusters.length ? [{ item, index: row - offset }] : [];
    });
    const underCursor = this.pins().find(({ row }) => row === this.#cursor.row)?.name;
    const clusters = withPins(fleet.clusters, pins);
    // A list that has shrunk may no longer reach a pin's row.
    const index = clusters.findIndex(({ name }) => name === underCursor);
    if (index >= 0) this.#cursor.row = offset + index;
    const total = clusters.length > 0 ? Math.max(fleet.total, offset + clusters.length) : fleet.total;
    this.#answer = { fleet: { ...fleet, clusters, total }, offset, filters };
    this.#isRewound = false;
    this.#placeCursor(this.#cursor);
    this.#draw();
  }

  /** @param {Element} target */
  #putCursorOn(target) {
    const [row, cell] = [target.closest(".row"), target.closest(".row > *")];
    if (!row || !cell) return;
    this.#placeCursor({ row: rowOf(row), column: [...row.children].indexOf(cell) });
    this.element.focus({ preventScroll: true });
  }

  /** @param {number} row */
  #cluster(row) {
    return this.#answer?.fleet.clusters[row - this.#answer.offset];
  }

  #inView(height = this.element.clientHeight) {
    const blocksTo = (/** @type {number} */ px) => px / this.#rowPx / BLOCK_ROWS;
    const top = this.element.scrollTop;
    return { first: Math.floor(blocksTo(top)) * BLOCK_ROWS, end: Math.ceil(blocksTo(top + height)) * BLOCK_ROWS };
  }

  #drawIfMoved() {
    const { first, end } = this.#inView();
    if (first !== this.#drawn.first || end !== this.#drawn.end) this.#draw();
  }

  #draw() {
    if (!this.#answer) return;
    const { fleet, filters } = this.#answer;
    const cursorIn = (/** @type {number} */ row) => (row === this.#cursor.row ? this.#cursor.column : undefined);
    const dense = this.#isDense(fleet);
    this.element.classList.toggle("dense", dense);
    this.element.style.setProperty("--columns", String(Math.max(1, fleet.addons.length)));
    draw(this.#head, headerRow(fleet, filters, cursorIn(-1), dense));
    this.#fit(fleet);
    this.#drawn = this.#inView();
    const { first } = this.#drawn;
    const rows = Array.from({ length: Math.min(this.#drawn.end, fleet.total) - first }, (_, index) => first + index);
    draw(this.#body, rows.map((row) => clusterRow(this.#cluster(row), row, fleet.addons, cursorIn(row), dense)));
    draw(this.#empty, fleet.total === 0 && whyEmpty(filters));
    // Unless it changes, a screen reader does not announce the cell.
    this.element.setAttribute("aria-activedescendant", this.element.querySelector(".cursor")?.id ?? "");
    if (rows.some((row) => !this.#cluster(row))) this.#fetchRows();
  }

  /**
   * A few addons get large cells with words, and many get small marks.
   * @param {Fleet} fleet
   */
  #isDense({ addons }) {
    return this.element.offsetWidth - NAME_COLUMN_PX < addons.length * WORDY_COLUMN_PX;
  }

  /**
   * A small fleet gets tall rows.
   * @param {Fleet} fleet
   */
  #fit({ total }) {
    const { element } = this;
    const room = innerHeight / 2;
    this.#rowPx = Math.max(ROW_PX.least, Math.min(ROW_PX.most, Math.floor(room / Math.max(1, total))));
    this.#body.style.setProperty("--row-height", `${String(this.#rowPx)}px`);
    this.#body.style.setProperty("--rows", String(total));
    element.setAttribute("aria-rowcount", String(total + 1));
  }

  /** @param {{ row: number, column: number }} place */
  #placeCursor({ row, column }) {
    const { total = 0, addons = [] } = this.#answer?.fleet ?? {};
    this.#cursor = { row: Math.max(-1, Math.min(total - 1, row)), column: Math.max(0, Math.min(addons.length, column)) };
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.metaKey) return;
    const underCursor = () => this.element.querySelector(".cursor");
    if (event.key === "Enter") {
      const cell = underCursor();
      if (cell instanceof HTMLAnchorElement) cell.click();
      return;
    }
    const { row, column } = this.#cursor;
    const viewPx = this.element.clientHeight - this.#head.offsetHeight;
    const page = Math.floor(viewPx / this.#rowPx);
    const place = new Map([
      ["ArrowUp", { row: row - 1, column }],
      ["ArrowDown", { row: row + 1, column }],
      ["ArrowLeft", { row, column: column - 1 }],
      ["ArrowRight", { row, column: column + 1 }],
      ["PageUp", { row: Math.max(0, row - page), column }],
      ["PageDown", { row: row + page, column }],
      ["Home", { row: 0, column }],
      ["End", { row: Infinity, column }],
    ]).get(event.key);
    if (!place) return;
    event.preventDefault();
    this.#placeCursor(place);
    const top = this.#cursor.row * this.#rowPx;
    this.element.scrollTop = Math.min(top, Math.max(this.element.scrollTop, top + this.#rowPx - viewPx));
    this.#draw();
    underCursor()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

/** @param {Element} row */
function rowOf(row) {
  return Number(row.ariaRowIndex) - 2;
}

/** @param {Query} filters */
function whyEmpty(filters) {
  if (Object.values(filters).some(Boolean)) return "No cluster passes these filters.";
  return ["No cluster has joined yet. Make a token for one with ", h("code", {}, "vitals join-token NAME"), "."];
}
