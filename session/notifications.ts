// Decides which notifications are sent, and when. Those of dialogs, stalls and outcomes are derived from the state, so one that
// the user deals with in time is never sent, and none displaces another.

import { getEventTraits, type NotificationKind } from "../episode/event-traits";
import type { LogEntry } from "../episode/log-event";
import { RESTORE_SETTLE_DELAY_MS } from "../episode/restore";
import type { Block } from "../predicate";
import { SECOND } from "../time";
import type { Draft } from "./draft";
import type { Notification } from "./events";
import { getRunOutcome } from "./selectors";
import type { SessionState } from "./state";

const DEFERRED_KINDS: NotificationKind[] = ["asking", "failed", "finished", "stalled"];
/** A loop's next iteration, a queued prompt or another extension's input to a dialog arrives within this time. */
const SETTLE_DELAY_MS = 1.5 * SECOND;

const getSettleDelay = ({ entry }: Notification): number =>
	entry.decision.code === "reopenedUnfinished" ? RESTORE_SETTLE_DELAY_MS : SETTLE_DELAY_MS;

export function notifyIfImmediate(draft: Draft, entry: LogEntry, block: Block | undefined): void {
	const kind = getEventTraits(entry.decision).notification;
	if (!kind || DEFERRED_KINDS.includes(kind)) return;
	if (kind === "resumed") draft.update({ hasResumed: true });
	draft.emit({ type: "notify", notification: { kind, entry, block } });
}

const getWaitsUntil = ({ decision }: LogEntry): number | undefined =>
	decision.code === "failed" ? decision.waitsUntil : undefined;

/** The failures during one wait for a credential have the same deadline. They and its expiry share one notification. */
function isNotified({ notifiedEntries, log }: SessionState, entry: LogEntry): boolean {
	const isExpiry = entry.decision.code === "credentialNotRenewed";
	const deadline = isExpiry ? log.map(getWaitsUntil).findLast(time => time !== undefined) : getWaitsUntil(entry);
	return notifiedEntries.some(
		other => other === entry || (deadline !== undefined && getWaitsUntil(other) === deadline),
	);
}

/** Returns the entries that describe the session's present condition. */
function listCurrentEntries(state: SessionState): LogEntry[] {
	// Of an agent's dialogs, only the oldest is notified, so that parallel tool calls do not send a push each.
	const entries = state.dialogs.map(({ entry }) => entry);
	const oldestEntries = entries.filter(entry => entry === entries.find(other => other.subagent === entry.subagent));
	return [...oldestEntries, state.progress.stall?.entry, getRunOutcome(state)].filter(entry => entry !== undefined);
}

export function getPendingNotifications(state: SessionState): Notification[] {
	// This runs after every event, and most states have no such entry.
	if (state.dialogs.length === 0 && !state.progress.stall && !state.lastOutcome) return [];
	return listCurrentEntries(state).flatMap(entry => {
		const kind = getEventTraits(entry.decision).notification;
		if (!kind || !DEFERRED_KINDS.includes(kind) || isNotified(state, entry)) return [];
		// omp itself reports the end of a run that needed no resume.
		return kind === "finished" && !state.hasResumed ? [] : { kind, entry };
	});
}

function sendNotification(draft: Draft, notification: Notification): void {
	const { notifiedEntries, lastOutcome, hasResumed } = draft.state;
	const current = listCurrentEntries(draft.state);
	const currentEntries = notifiedEntries.filter(entry => entry === lastOutcome || current.includes(entry));
	draft.update({
		notifiedEntries: [...currentEntries, notification.entry],
		hasResumed: hasResumed && notification.kind !== "finished",
	});
	draft.emit({ type: "notify", notification });
}

const isDue = ({ kind }: Notification, isUserAway: boolean): boolean => isUserAway || kind === "finished";

export function sendDueNotifications(draft: Draft, isUserAway: boolean): void {
	for (const notification of getPendingNotifications(draft.state)) {
		const hasSettled = draft.context.now - notification.entry.at >= getSettleDelay(notification);
		if (hasSettled && isDue(notification, isUserAway)) sendNotification(draft, notification);
	}
}

/** Sends what is due without the settle delay, since `omp -p` exits just after its run. Dialogs and stalls end with omp. */
export function sendFinalNotifications(draft: Draft, isUserAway: boolean): void {
	for (const notification of getPendingNotifications(draft.state)) {
		const isOutcome = notification.kind === "failed" || notification.kind === "finished";
		if (isOutcome && isDue(notification, isUserAway)) sendNotification(draft, notification);
	}
}
