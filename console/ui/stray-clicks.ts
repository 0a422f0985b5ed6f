// Drops a click that was not meant for the control under it, anywhere in the console.

/** How long a person takes to see that a button is not the one that they aimed at. */
const NOTICE_MS = 500;
const CONTROLS = 'button, a[href], summary, label, input[type="checkbox"]';
/** The buttons that act. One that is only an icon steps, opens or closes, and may be pressed in a run. */
const ACTIONS = '.button:not(.icon)';

interface Place {
  button: Element;
  label: string | null;
  box: DOMRect;
}

export function dropStrayClicks(): void {
  const held = holdUsurpers();
  let pressed: Element | null = null;
  addEventListener(
    'click',
    (event) => {
      // A key, or a label's click on its field, goes where it was meant to.
      if (event.detail === 0 || !(event.target instanceof Element)) return;
      const control = event.target.closest(CONTROLS);
      if (event.detail === 1) pressed = control;
      if (!control || event.target.closest('label') === control) return;
      const isEcho = event.detail > 1 && (control !== pressed || control.matches(ACTIONS));
      if (!isEcho && !held.has(control)) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
  addEventListener('keydown', (event) => {
    const isAction = event.target instanceof Element && event.target.matches(ACTIONS);
    if (isAction && event.repeat && event.key === 'Enter') event.preventDefault();
  });
}

/** Gives the buttons that have just taken the place of another, or changed their words. Each is disabled for a moment. */
function holdUsurpers(): ReadonlyMap<Element, number> {
  const held = new Map<Element, number>();
  const vacated = new Set<Place>();
  let places = survey();

  const hold = (button: Element): void => {
    const release = (): void => {
      held.delete(button);
      button.ariaDisabled = null;
    };
    clearTimeout(held.get(button));
    held.set(button, window.setTimeout(release, NOTICE_MS));
    button.ariaDisabled = 'true';
  };
  new MutationObserver(() => {
    const before = places;
    places = survey();
    for (const place of missingFrom(places, before)) {
      vacated.add(place);
      setTimeout(() => vacated.delete(place), NOTICE_MS);
    }
    for (const place of missingFrom(before, places))
      if ([...vacated].some((other) => usurps(place, other))) hold(place.button);
  }).observe(document.body, { subtree: true, childList: true, characterData: true });

  // What a person moves themselves does not surprise them.
  for (const type of ['scroll', 'resize', 'pointerdown'])
    addEventListener(
      type,
      () => {
        places = survey();
      },
      { capture: true, passive: true },
    );
  return held;
}

function survey(): Map<Element, Place> {
  return new Map(
    Array.from(document.querySelectorAll(ACTIONS), (button) => [
      button,
      { button, label: button.textContent, box: button.getBoundingClientRect() },
    ]),
  );
}

function missingFrom(known: Map<Element, Place>, places: Map<Element, Place>): Place[] {
  return [...places.values()].filter(({ button, label, box }) => {
    const same = known.get(button);
    return same?.label !== label || same.box.x !== box.x || same.box.y !== box.y;
  });
}

function usurps({ button, label, box }: Place, other: Place): boolean {
  const { left, right, top, bottom } = other.box;
  const overlaps = box.left < right && left < box.right && box.top < bottom && top < box.bottom;
  return overlaps && (button !== other.button || label !== other.label);
}
