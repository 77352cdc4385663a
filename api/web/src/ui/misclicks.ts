// A click counts only on the button that it was aimed at. One that has just appeared, moved or
// changed its words has not been read yet, so it ignores the pointer for a moment.

const READING_MS = 600;
/** What a list is made of, or shows when it has nothing. */
const ROW = "li, div.card, .empty:not([role])";

const unread = new WeakMap<Element, number>();
/** Where the pointer is, or a finger last was, and what it found there. */
let aim: { x: number; y: number; button?: Element } | undefined;
let lastClicked: Element | undefined;
/** Its words at that click, until they change. */
let wordsClicked: string | undefined;

const buttonOf = (target: EventTarget | null) => (target instanceof Element && target.closest("button")) || undefined;

function hold(button: Element) {
  clearTimeout(unread.get(button));
  button.setAttribute("aria-disabled", "true");
  const release = () => (unread.delete(button), button.removeAttribute("aria-disabled"));
  unread.set(button, setTimeout(release, READING_MS));
}

function aimAt(x: number, y: number, target: EventTarget | null) {
  aim = { x, y, button: buttonOf(target) };
}

/** A finger on its way has no position, so this holds the new row and all that it has shifted. */
function holdMovedRows({ target, addedNodes, removedNodes, previousSibling }: MutationRecord) {
  if (![...addedNodes, ...removedNodes].some((node) => node instanceof Element && node.matches(ROW))) return;
  const above = previousSibling?.parentNode == target ? previousSibling : null;
  for (const button of (target as Element).querySelectorAll("button")) {
    if (!above || above.compareDocumentPosition(button) == Node.DOCUMENT_POSITION_FOLLOWING) hold(button);
  }
}

function holdWhatCameUnderThePointer() {
  if (!aim) return;
  const { x, y, button } = aim;
  aimAt(x, y, document.elementFromPoint(x, y));
  if (aim.button && aim.button != button) hold(aim.button);
}

/** As when Pause becomes Resume. */
function holdWhatTheClickRenamed() {
  if (!lastClicked || !wordsClicked || lastClicked.textContent == wordsClicked) return;
  wordsClicked = undefined;
  hold(lastClicked);
}

function judge(click: MouseEvent) {
  // The keyboard's click has no count, and goes to the button that was chosen wherever that is now.
  if (!click.detail) return;
  const button = buttonOf(click.target);
  if (click.detail == 1) [lastClicked, wordsClicked] = [button, button?.textContent];
  if (button && (unread.has(button) || button != lastClicked)) {
    click.preventDefault();
    click.stopPropagation();
  }
}

export function ignoreMisclicks() {
  for (const type of ["pointermove", "pointerover", "pointerdown"] as const) {
    addEventListener(type, (event) => aimAt(event.clientX, event.clientY, event.target), true);
  }
  addEventListener("click", judge, true);
  addEventListener(
    "keydown",
    (key) => key.repeat && key.key == "Enter" && buttonOf(key.target) && key.preventDefault(),
  );
  new MutationObserver((changes) => {
    changes.forEach(holdMovedRows);
    holdWhatCameUnderThePointer();
    holdWhatTheClickRenamed();
  }).observe(document.body, { childList: true, characterData: true, subtree: true });
}
