// A button that acts at once is marked `data-guarded`, and ignores a click that was aimed at
// something else: the second of a double click, or one made as it slid under a resting pointer.

const READING_MS = 600;
/** How far a hand or a finger may stray between two presses at one spot. */
const RESTING_PX = 24;

/** Where the pointer is, or a finger last was, and the button that it found there. */
let aim: { x: number; y: number; button?: Element; words?: string | null } | undefined;
/** The button that has slid under it, and where. */
let held: { x: number; y: number; button: Element; timer: number } | undefined;

const guarded = (target: EventTarget | null) =>
  (target instanceof Element && target.closest("[data-guarded]")) || undefined;

function aimAt(x: number, y: number, target: EventTarget | null = document.elementFromPoint(x, y)) {
  const button = guarded(target);
  return (aim = { x, y, button, words: button?.textContent });
}

function release() {
  clearTimeout(held?.timer);
  held?.button.removeAttribute("aria-disabled");
  held = undefined;
}

function follow({ clientX: x, clientY: y, target }: PointerEvent) {
  if (held && Math.hypot(x - held.x, y - held.y) > RESTING_PX) release();
  aimAt(x, y, target);
}

/** One whose words have changed counts as another, as when Pause becomes Resume. */
function holdWhatSlidUnder() {
  const before = aim;
  if (!before) return;
  const { x, y, button, words } = aimAt(before.x, before.y);
  if (!button || (button == before.button && words == before.words)) return;
  release();
  button.setAttribute("aria-disabled", "true");
  held = { x, y, button, timer: setTimeout(release, READING_MS) };
}

function judge(click: MouseEvent) {
  const button = guarded(click.target);
  // The keyboard's click has a count of 0, and goes to the chosen button wherever that is now.
  if (button && (click.detail > 1 || (click.detail == 1 && button == held?.button))) click.stopPropagation();
}

export function ignoreMisclicks() {
  for (const type of ["pointermove", "pointerdown"] as const) addEventListener(type, follow, true);
  // What is scrolled under the pointer was put there on purpose.
  addEventListener("scroll", () => aim && aimAt(aim.x, aim.y), true);
  addEventListener("click", judge, true);
  addEventListener("keydown", (key) => key.repeat && key.key == "Enter" && guarded(key.target) && key.preventDefault());
  new MutationObserver(holdWhatSlidUnder).observe(document.body, {
    childList: true,
    characterData: true,
    subtree: true,
  });
}
