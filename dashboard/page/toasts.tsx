// Toasts with the result of each action. They belong to the page, since an action can move or remove its card.

import type { JSX } from "preact";
import { formatCommandResult } from "../../presentation/wording";
import { SECOND } from "../../time";
import type { ActionResult, Card } from "../model";
import { getServerTime, pageState } from "./connection";
import { Observable, useObservable } from "./observable";

interface Toast {
	subject: string;
	/** Null while the action is pending. */
	result: ActionResult | null;
	/** The cards that the action applied to, as they were when it started. */
	targets: Card[];
	/** Whether it has been shown for `TOAST_TTL_MS`. */
	isExpired?: boolean;
}

const TOAST_TTL_MS = 8 * SECOND;
const toasts = new Observable<Toast[]>([]);

const removeToast = (toast: Toast): void => toasts.set(toasts.value.filter(other => other !== toast));

const hasSameStatus = ({ id, status }: Card): boolean =>
	pageState.value?.cards.find(card => card.id === id)?.status.label === status.label;

/** An error stays past its TTL while it still applies: until each of its targets has changed status. */
function isVisible({ result, targets, isExpired }: Toast): boolean {
	return !isExpired || (!result?.ok && (targets.length === 0 || targets.some(hasSameStatus)));
}

const removeOutdatedToasts = (): void => toasts.set(toasts.value.filter(isVisible));
pageState.subscribe(removeOutdatedToasts);

/** Shows `action` as pending and then its result, which replaces earlier results for `subject`. */
export async function showActionToast(
	subject: string,
	action: Promise<ActionResult>,
	targets: Card[] = [],
): Promise<ActionResult> {
	const toast: Toast = { subject, targets, result: null };
	toasts.set([...toasts.value.filter(other => other.subject !== subject || !other.result), toast]);
	toast.result = await action;
	toasts.set([...toasts.value]);
	setTimeout(() => {
		toast.isExpired = true;
		removeOutdatedToasts();
	}, TOAST_TTL_MS);
	return toast.result;
}

function formatResult({ sessionResults = [], ...result }: ActionResult): string {
	const failures = sessionResults.filter(({ ok }) => !ok).map(failure => `${failure.name}: ${formatResult(failure)}`);
	return [formatCommandResult(result, getServerTime()), ...failures].join("\n");
}

function ToastItem({ toast }: { toast: Toast }): JSX.Element {
	const { subject, result } = toast;
	// Some results already start with their subject.
	const text = result ? formatResult(result).replace(`${subject}: `, "") : "Working…";
	return (
		<li class={result ? (result.ok ? "success" : "error") : "pending"}>
			<span>
				<bdi>{subject}</bdi>: {text}
			</span>
			{result && (
				<button type="button" onClick={() => removeToast(toast)}>
					Hide
				</button>
			)}
		</li>
	);
}

export function Toasts(): JSX.Element {
	return (
		<div class="toasts" role="status">
			<ul>
				{useObservable(toasts).map((toast, index) => (
					<ToastItem key={index} toast={toast} />
				))}
			</ul>
		</div>
	);
}
