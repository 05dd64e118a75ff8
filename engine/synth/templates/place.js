// Puts a program on the warm document, and drops the blocks that its flows have no room for.
// A page that cannot be exact throws [reason, detail].

const typeset = (root) => {
  for (const element of root.querySelectorAll("[data-maths]")) {
    const latex = (element.dataset.latex = element.textContent);
    try {
      katex.render(latex, element, {
        displayMode: element.dataset.maths === "display",
        output: "html",
        strict: "error",
        // Left to itself, KaTeX prints the name of an untrusted command in red and carries on.
        trust: ({ command }) => {
          throw new Error(`${command} is not allowed`);
        },
      });
    } catch (error) {
      throw ["maths_error", `${latex}: ${error.message}`];
    }
  }
};

// KaTeX prints an equation number over a formula that is too wide to leave it room.
const runsIntoNumber = (block) => {
  const number = block.querySelector(".katex-html > :is(.tag, .katex-tag)");
  const last = number?.previousElementSibling;
  return last && last.getBoundingClientRect().right + 2 > number.getBoundingClientRect().left;
};

// Returns the ids of the blocks that it dropped.
const fit = (flow, kinds) => {
  const style = getComputedStyle(flow);
  const length = (name) => parseFloat(style[name]) || 0;
  const columns = length("columnCount") || 1;
  const inner = flow.clientWidth - length("paddingLeft") - length("paddingRight");
  const column = (inner - (columns - 1) * length("columnGap")) / columns;
  const blocks = () => [...flow.querySelectorAll("[data-block]")];
  const kind = (block) => kinds[block.dataset.block];
  const unit = (block) => {
    const group = block.closest("[data-group]");
    return group && group !== flow && flow.contains(group) ? group : block;
  };
  const remove = (element) => {
    // Or an empty box would stay behind.
    const alone = () =>
      [...element.parentElement.querySelectorAll("[data-block]")].every((b) => element.contains(b));
    while (element.parentElement !== flow && alone()) element = element.parentElement;
    element.remove();
  };
  const tooWide = (block) => {
    if (!["table", "formula", "code"].includes(kind(block))) return false;
    const spans = getComputedStyle(unit(block)).columnSpan === "all";
    if (block.offsetWidth > inner + 1 || block.scrollWidth > block.clientWidth + 2) return true;
    const wider = (than) => block.getClientRects()[0]?.width > than + 1;
    return (block.localName === "table" && !spans && wider(column)) || runsIntoNumber(block);
  };
  const firstMisfit = () => {
    const { left, right, bottom } = flow.getBoundingClientRect();
    const floor = bottom - length("paddingBottom") - length("borderBottomWidth");
    return blocks().find((block) => {
      const rects = [...block.getClientRects()];
      if (rects.length > 1 && !FLOWING.includes(kind(block))) return true;
      const outside = (r) => r.bottom > floor + 1 || r.right > right + 1 || r.left < left - 1;
      return !block.closest("[data-over]") && rects.some(outside);
    });
  };

  const before = blocks();
  for (const block of before.filter(tooWide)) {
    const previous = before[before.indexOf(block) - 1];
    const captioned = previous?.matches("[data-keep]") && kind(previous) === "caption";
    for (const gone of captioned ? [previous, block] : [block]) {
      if (gone.isConnected) remove(unit(gone));
    }
  }
  // Columns may be balanced anew after a cut, so look again.
  for (let misfit; (misfit = firstMisfit()); ) {
    const rest = new Range();
    rest.selectNodeContents(flow);
    rest.setStartAfter(unit(misfit));
    rest.deleteContents();
    remove(unit(misfit));
  }
  if (before.length && !before.at(-1).isConnected) {
    for (let last; (last = blocks().at(-1))?.matches("[data-keep]"); ) remove(unit(last));
  }
  return before.filter((block) => !block.isConnected).map((block) => block.dataset.block);
};

const FLOWING = ["text", "list", "footnote"];
let stage;

// In a shadow tree, a page's rules come and go without the document's fonts being rebuilt.
const buildStage = () => {
  const host = document.body.appendChild(document.createElement("page-host"));
  const shadow = host.attachShadow({ mode: "open" });
  const [shared, own] = [new CSSStyleSheet(), new CSSStyleSheet()];
  const rules = [...document.styleSheets[0].cssRules].filter((r) => r instanceof CSSStyleRule);
  shared.replaceSync(rules.map((rule) => rule.cssText).join(""));
  shadow.adoptedStyleSheets = [shared, own];
  // Or the browser lays a printed page out for the screen once more.
  onafterprint = () => shadow.replaceChildren();
  return { host, shadow, own };
};

// Every page is laid out with its body text at one size, and scaled back. So the browser's caches
// serve page after page. At this size a float holds any advance exactly, whether an em has 1,000
// or 2,048 units, so the PDF has runs of text and not an object for each letter.
const BODY_SIZE = 31.25;

// Reads the root's style from an empty twin, so that the page itself is styled only once.
const dress = (host, twin, root) => {
  const { fontSize, backgroundColor } = getComputedStyle(twin);
  const wanted = (BODY_SIZE + 0.004) / parseFloat(fontSize); // sizes are rounded down to hundredths
  const zoom = Math.min(Math.max(wanted, 1), 4);
  Object.assign(host.style, { zoom, scale: 1 / zoom, transformOrigin: "0 0" });
  // The paper is white already, and PDFium is slow to fill it.
  if (backgroundColor === "rgb(255, 255, 255)") root.style.backgroundColor = "transparent";
};

const place = ({ html, css, width, height, kinds }) => {
  const { host, shadow, own } = (stage ??= buildStage());
  shadow.replaceChildren();
  own.replaceSync(`:where(page-root){${css}}`);
  const root = document.createElement("page-root");
  host.style.cssText = root.style.cssText = `width:${width}px;height:${height}px`;
  root.innerHTML = html;
  for (const block of root.querySelectorAll("[data-block]")) {
    if (!FLOWING.includes(kinds[block.dataset.block])) block.style.breakInside = "avoid";
  }
  typeset(root);
  dress(host, shadow.appendChild(root.cloneNode()), root);
  shadow.replaceChildren(root);
  const flows = [...root.querySelectorAll("[data-flow]")];
  const dropped = flows.flatMap((flow) => (flow.isConnected ? fit(flow, kinds) : []));
  const generates = /:(before|after)/i.test(css) || root.querySelector("style, q");
  const report = survey(root, kinds, undefined, undefined, () => generates);
  // Fills and rules are painted on whole pixels of the zoomed page.
  const zoom = Number(host.style.zoom);
  const snapped = (box) => box.map((side, i) => (i < 2 ? Math.floor : Math.ceil)(side * zoom) / zoom);
  for (const part of report.blocks.flatMap((block) => block.parts)) {
    part.solids = part.solids.map(snapped);
  }
  // The printer takes the scaling over, since a scaled element prints as a slow transparent layer.
  host.style.scale = "";
  return { ...report, dropped, scale: 1 / zoom };
};
