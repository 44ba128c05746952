// For each log event: its toast, its notification, and the outcome that it gives the run.

import type { LogEvent } from "./log-event";

export type OutcomeKind = "finished" | "asking" | "failed" | "cut-off" | "cancelled";

/** `gaveUp` ends a wait, and `failed` a run that had none. */
export type NotificationKind =
	| "blocked"
	| "resumed"
	| "gaveUp"
	| "billed"
	| "failed"
	| "asking"
	| "stalled"
	| "finished"
	| "restarted"
	| "backlogFinished";

export interface EventTraits {
	toast?: "info" | "warning";
	notification?: NotificationKind;
	outcome?: OutcomeKind;
}

const TRAITS: Record<LogEvent["code"], EventTraits> = {
	blocked: { toast: "warning", notification: "blocked" },
	ompWaits: { toast: "warning", notification: "blocked" },
	resetMoved: { toast: "info" },
	restored: {},
	offered: { toast: "info", notification: "failed", outcome: "failed" },
	clockSetBack: {},
	reportUnreadable: {},
	wayClear: {},
	postponed: {},
	heldUp: { toast: "warning", notification: "gaveUp" },
	trying: {},
	tryFailed: {},
	stillBlocked: { toast: "info" },
	resumed: { toast: "info", notification: "resumed" },
	cancelled: { toast: "info", outcome: "cancelled" },
	movedOn: { toast: "info" },
	notWaiting: { outcome: "failed" },
	overLimit: { toast: "warning", notification: "gaveUp", outcome: "failed" },
	pauseSkipped: { toast: "info" },
	gaveUp: { toast: "warning", notification: "gaveUp", outcome: "failed" },
	cannotHold: { toast: "warning", notification: "gaveUp", outcome: "failed" },
	failed: { toast: "warning", notification: "failed", outcome: "failed" },
	credentialNotRenewed: { notification: "failed", outcome: "failed" },
	started: {},
	finished: { notification: "finished", outcome: "finished" },
	asking: { notification: "asking", outcome: "asking" },
	answered: {},
	stalled: { toast: "warning", notification: "stalled" },
	progressed: {},
	stoppedShort: { notification: "failed", outcome: "failed" },
	interrupted: { outcome: "cancelled" },
	cutOff: { notification: "failed", outcome: "cut-off" },
	leftStopped: { outcome: "cancelled" },
	reopenedUnfinished: { notification: "failed", outcome: "failed" },
	carriedOn: {},
	crashed: { notification: "failed" },
	billed: { toast: "warning", notification: "billed" },
	queued: { toast: "info" },
	queueOffered: { toast: "info", notification: "failed", outcome: "failed" },
	promptNotStarted: { toast: "warning", notification: "failed", outcome: "failed" },
	queueDropped: { toast: "warning" },
	switched: { toast: "info" },
	problem: { toast: "warning" },
	worded: {},
};

export function getEventTraits(decision: LogEvent): EventTraits {
	if (decision.code === "worded" && decision.kind !== "note") return { notification: decision.kind };
	// The cancel caused this failure, so the outcome is `cancelled`.
	if (decision.code === "notWaiting" && decision.why === "dismissed") return { outcome: "cancelled" };
	if (decision.code === "crashed" && decision.action === "reopened") return { notification: "restarted" };
	if (decision.code === "resumed" && decision.isQuiet) return {};
	return TRAITS[decision.code];
}
