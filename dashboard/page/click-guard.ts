// Disables an action button briefly when a change of layout moves it under the pointer. Otherwise the second click of a
// double click would hit the button of whichever card has replaced the first one.

import { SECOND } from "../../time";

const GUARD_DURATION_MS = 2 * SECOND;
/** The distance by which a second tap can miss the first. */
const POINTER_TOLERANCE_PX = 16;

let pointer: { x: number; y: number } | undefined;
let buttonsAtPointer: Element[] = [];
const guardTimers = new WeakMap<Element, ReturnType<typeof setTimeout>>();

function findButtonsAtPointer(): Element[] {
	if (!pointer) return [];
	const { x, y } = pointer;
	return [...document.querySelectorAll("button[data-action]")].filter(button => {
		const { left, right, top, bottom } = button.getBoundingClientRect();
		return Math.max(left - x, x - right, top - y, y - bottom) <= POINTER_TOLERANCE_PX;
	});
}

function guardButton(button: Element): void {
	button.ariaDisabled = "true";
	clearTimeout(guardTimers.get(button));
	guardTimers.set(
		button,
		setTimeout(() => button.removeAttribute("aria-disabled"), GUARD_DURATION_MS),
	);
}

function trackPointer({ clientX, clientY }: PointerEvent): void {
	pointer = { x: clientX, y: clientY };
	buttonsAtPointer = findButtonsAtPointer();
}

function guardMovedButtons(): void {
	const buttons = findButtonsAtPointer();
	for (const button of buttons) if (!buttonsAtPointer.includes(button)) guardButton(button);
	buttonsAtPointer = buttons;
}

/** Stops a pointer's click on a guarded button. A click from the keyboard has a `detail` of 0, and goes through. */
function blockGuardedClick(event: MouseEvent): void {
	if (event.detail > 0 && (event.target as Element).closest("[aria-disabled=true]")) event.stopPropagation();
}

export function installClickGuard(): void {
	document.addEventListener("pointermove", trackPointer);
	document.addEventListener("pointerdown", trackPointer);
	document.addEventListener("click", blockGuardedClick, { capture: true });
	// Preact can reuse an element by changing only its text, which moves the elements after it too.
	new MutationObserver(guardMovedButtons).observe(document.body, {
		subtree: true,
		childList: true,
		characterData: true,
	});
}
