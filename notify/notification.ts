// Builds the message that every notification channel sends.

import type { NotificationKind } from "../episode/event-traits";
import type { LogEntry } from "../episode/log-event";
import { sanitizeLine } from "../text";
import { DAY } from "../time";

export interface NotificationMessage {
	/** Plain ASCII, since it travels in an HTTP header. */
	title: string;
	body: string;
	priority: "low" | "default" | "high";
	/** The URL that a tap on a push opens. Other channels ignore it. */
	clickUrl?: string;
}

const NEEDS_ATTENTION = { title: "omp needs you", priority: "high" } as const;

const HEADERS: Record<NotificationKind, Omit<NotificationMessage, "body">> = {
	blocked: { title: "omp is waiting", priority: "default" },
	resumed: { title: "omp resumed", priority: "default" },
	restarted: { title: "omp crashed", priority: "default" },
	finished: { title: "omp finished", priority: "low" },
	backlogFinished: { title: "omp finished its backlog", priority: "default" },
	billed: { title: "omp is spending money", priority: "high" },
	gaveUp: NEEDS_ATTENTION,
	failed: NEEDS_ATTENTION,
	stalled: NEEDS_ATTENTION,
	asking: NEEDS_ATTENTION,
};

/** Whether `entry` starts a wait of over a day, which the user may want to avoid by switching the account or model. */
export function isLongWait({ at, decision }: LogEntry): boolean {
	return (decision.code === "blocked" || decision.code === "ompWaits") && decision.dueAt - at > DAY;
}

/** Builds a message whose body is one line with no control characters. */
export function createNotification(kind: NotificationKind, text: string, sessionName?: string): NotificationMessage {
	return { ...HEADERS[kind], body: [sessionName ?? "", text].map(sanitizeLine).filter(Boolean).join(": ") };
}
