// Components and hooks that several parts of the page use.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatTime } from "../../time";
import { connectionState, getServerTime, pageState } from "./connection";
import { useObservable } from "./observable";
import { Toasts } from "./toasts";

export type ButtonKind = "primary" | "danger" | "more";

interface ButtonProps {
	kind?: ButtonKind;
	onClick(): void;
	children: ComponentChildren;
}

export function Button({ kind, onClick, children }: ButtonProps): JSX.Element {
	return (
		<button type="button" class={kind} onClick={onClick}>
			{children}
		</button>
	);
}

interface ActionButtonProps extends ButtonProps {
	title?: string;
	"aria-label"?: string;
	onClick(): Promise<unknown>;
}

/** A button that changes a session. It is disabled until `onClick` settles, and by click-guard.ts after it moves. */
export function ActionButton({ kind, onClick, children, ...attributes }: ActionButtonProps): JSX.Element {
	const [isPending, setPending] = useState(false);
	const runAction = () => {
		setPending(true);
		void onClick().finally(() => setPending(false));
	};
	return (
		<button type="button" class={kind} data-action disabled={isPending} onClick={runAction} {...attributes}>
			{children}
		</button>
	);
}

export function ConnectionWarning(): JSX.Element | null {
	const state = useObservable(connectionState);
	if (state === "connecting" || state === "live") return null;
	const updatedAt = pageState.value && getServerTime();
	return (
		<p class="connection-warning" role="alert">
			{state === "lost"
				? "Connection lost. Reconnecting… If omp-auto-resume dash has stopped, start it again and open the URL that it prints."
				: "This browser has no valid token. Open the URL that omp-auto-resume dash prints. Running it again prints the same URL."}
			{updatedAt && ` What you see is from ${formatTime(updatedAt, Date.now())}.`}
		</p>
	);
}

interface DialogProps {
	title: string;
	kind: string;
	onClose(): void;
	children: ComponentChildren;
}

/** A modal dialog. It covers the connection warning and the toasts of the page, so it renders its own. */
export function Dialog({ title, kind, onClose, children }: DialogProps): JSX.Element {
	const dialog = useRef<HTMLDialogElement>(null);
	useLayoutEffect(() => dialog.current?.showModal(), []);
	return (
		<dialog ref={dialog} class={kind} aria-label={title} onClose={onClose}>
			<header>
				<h2>
					<bdi>{title}</bdi>
				</h2>
				<Button onClick={() => dialog.current?.close()}>Close</Button>
			</header>
			<ConnectionWarning />
			{children}
			<Toasts />
		</dialog>
	);
}

/** Returns the first `initialCount` items, and a button that shows more. Rendering hundreds at once is slow. */
export function usePagination<T>(items: T[], initialCount: number, noun: string): [T[], JSX.Element | false] {
	const [expandedCount, setCount] = useState(0);
	const count = Math.max(expandedCount, initialCount);
	const moreButton = items.length > count && (
		<Button kind="more" onClick={() => setCount(Math.max(count, 5) * 5)}>
			Show more {noun} ({items.length - count} left)
		</Button>
	);
	return [items.slice(0, count), moreButton];
}
