// The report is whole without this script, which only makes the charts' tooltips instant and lets
// them answer to touch.
"use strict";

const tip = document.createElement("div");
tip.id = "tip";
tip.hidden = true;
document.body.append(tip);

// Takes over the nearest <title>, so that the browser does not show it as well.
function textFor(target) {
  for (let mark = target; mark instanceof SVGElement; mark = mark.parentNode) {
    const title = mark.querySelector(":scope > title");
    if (title) {
      mark.dataset.tip = title.textContent;
      mark.setAttribute("aria-label", title.textContent);
      title.remove();
    }
    if (mark.dataset.tip) return mark.dataset.tip;
  }
  return "";
}

function showTip(event) {
  tip.textContent = textFor(event.target);
  tip.hidden = !tip.textContent;
  if (tip.hidden) return;
  tip.style.left = "0";
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const above = event.clientY - tip.offsetHeight - 14;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${above > 8 ? above : event.clientY + 20}px`;
}

addEventListener("pointermove", showTip);
addEventListener("pointerdown", showTip);
addEventListener("scroll", () => (tip.hidden = true), true);
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
