"""The review page's style and script. It reads as well without the script, which adds only keys and ticks."""

STYLE = """
:root { color-scheme: dark; --failed: #ff7b72; --review: #ffbe3c; --ok: #8b98a5; --accepted: #56d364 }
body { margin: 0; background: #0d1117; color: #e6edf3; font: 14px/1.45 system-ui, sans-serif }
a { color: #79c0ff } h1 { font-size: 18px; margin: 12px 12px 0 } h2 { font-size: 17px; margin: 0 }
.failed { --mark: var(--failed) } .review { --mark: var(--review) }
.ok { --mark: var(--ok) } .accepted { --mark: var(--accepted) }
.badge { background: var(--mark); color: #000; border-radius: 3px; padding: 0 6px; font-size: 12px;
  white-space: nowrap }
nav { position: fixed; inset: 0 auto 0 0; width: 200px; display: flex; flex-direction: column; background: #161b22 }
nav p { margin: 6px 12px 10px } nav div { overflow-y: auto; scroll-padding: 25% }
nav a { display: flex; gap: 6px; padding: 1px 8px; border-left: 4px solid var(--mark); color: inherit;
  text-decoration: none; font-size: 13px }
nav span { flex: 1; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
nav i { font-style: normal; color: #9da7b3 } nav a:hover, nav .here { background: #30363d }
nav .ticked span::before { content: "\\2713  "; color: var(--accepted) }
main { margin-left: 200px; padding: 0 12px 90vh; max-width: 1344px; overflow-wrap: anywhere }
.help, ul, details { color: #9da7b3 } kbd { border: 1px solid #484f58; border-radius: 3px; padding: 0 4px }
section { border-top: 1px solid #30363d; padding-bottom: 20px }
header { position: sticky; top: 0; display: flex; flex-wrap: wrap; gap: 2px 14px; align-items: center; padding: 6px 0;
  background: #0d1117 }
label { margin-left: auto; cursor: pointer; white-space: nowrap } label:has(:checked) { color: var(--accepted) }
ul { margin: 0; padding-left: 18px } .reason { color: var(--review) }
header:has(.failed) + ul li { color: var(--failed) }
summary { cursor: pointer; width: max-content } details p { margin: 2px 0 }
pre { columns: 320px; margin: 4px 0; color: #e6edf3; white-space: pre-wrap }
img { display: block; max-width: 100%; height: auto; margin-top: 4px; background: #000 } #r0 img { width: 480px }
footer:not([hidden]) { position: fixed; inset: auto 0 0 200px; display: flex; gap: 10px; align-items: center;
  padding: 8px 12px; background: #1f3526 }
footer input { flex: 1; min-width: 0; padding: 3px 6px; font: 13px/1.5 monospace }
@media print, (max-width: 800px) {
  nav { display: none } main { margin: 0; padding-bottom: 4em } footer { left: 0 !important }
}
"""

SCRIPT = """
const all = selector => [...document.querySelectorAll(selector)];
const sections = all("section"), boxes = all("section input"), footer = document.querySelector("footer");
const [count, command, copy] = footer.children, {key, results} = document.body.dataset;
const links = new Map(all("nav a").map(link => [link.hash.slice(1), link]));
const linkTo = section => links.get(section.id);

function showTicks() {
  const ids = boxes.filter(box => box.checked).map(box => box.value);
  for (const box of boxes) linkTo(box.closest("section"))?.classList.toggle("ticked", box.checked);
  footer.hidden = !ids.length;
  count.textContent = `${ids.length} ticked. To record that, run this in the page's folder:`;
  command.value = ["fourierssm accept", results, ...(ids.some(id => /^'?-/.test(id)) ? ["--"] : []), ...ids].join(" ");
}
addEventListener("change", () => {
  showTicks();
  localStorage.setItem(key, boxes.map(box => +box.checked).join(""));
});
copy.onclick = () => { command.select(); navigator.clipboard.writeText(command.value); };

const inView = () => Math.max(sections.findIndex(section => section.getBoundingClientRect().bottom > 30), 0);
addEventListener("scroll", () => {
  document.querySelector(".here")?.classList.remove("here");
  const link = linkTo(sections[inView()]);
  link?.classList.add("here");
  link?.scrollIntoView({block: "nearest"});
});
addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = {j: 1, k: -1}[event.key];
  if (step) sections[inView() + step]?.scrollIntoView();
  if (event.key === "x") sections[inView()].querySelector("input")?.click();
});

// Last, since a browser may refuse storage to a file.
const remembered = localStorage.getItem(key) ?? "";
boxes.forEach((box, number) => box.checked = remembered[number] === "1");
showTicks();
"""
