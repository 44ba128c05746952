// Pure: how long the sessions waited, and how often they resumed, from their logs.

import { getEventTraits } from "../episode/event-traits";
import type { LogEvent } from "../episode/log-event";
import type { ListedSession } from "../registry/types";
import type { Report } from "./report-view";

interface WaitPeriod {
	from: number;
	to: number;
	isResumed: boolean;
}

const START_CODES: LogEvent["code"][] = ["blocked", "ompWaits", "restored"];
const END_CODES: LogEvent["code"][] = ["resumed", "movedOn"];

function endsWait(event: LogEvent): boolean {
	const { outcome } = getEventTraits(event);
	// The time after the deadline of `up --until` is not spent waiting for quota.
	if (event.code === "postponed") return event.by === "deadline";
	return END_CODES.includes(event.code) || outcome === "failed" || outcome === "cancelled";
}

function listWaitPeriods({ log, state, updatedAt }: ListedSession, now: number): WaitPeriod[] {
	const periods: WaitPeriod[] = [];
	let from: number | undefined;
	for (const { at, decision } of log) {
		if (START_CODES.includes(decision.code)) from ??= at;
		if (from === undefined || !endsWait(decision)) continue;
		periods.push({ from, to: at, isResumed: decision.code === "resumed" });
		from = undefined;
	}
	return from === undefined
		? periods
		: [...periods, { from, to: state === "waiting" ? now : updatedAt, isResumed: false }];
}

/** Overlapping waits are merged, since sessions behind one limit lose the same hours. */
export function summarizeWaits(
	sessions: ListedSession[],
	since: number,
	now: number,
): Pick<Report, "waitedMs" | "resumeCount"> {
	const periods = sessions.flatMap(session => listWaitPeriods(session, now)).filter(({ to }) => to >= since);
	const merged: WaitPeriod[] = [];
	for (const period of periods.sort((a, b) => a.from - b.from)) {
		const last = merged.at(-1);
		if (!last || period.from > last.to) merged.push({ ...period, from: Math.max(period.from, since) });
		else Object.assign(last, { to: Math.max(last.to, period.to), isResumed: last.isResumed || period.isResumed });
	}
	return {
		waitedMs: merged.reduce((total, { from, to }) => total + to - from, 0),
		resumeCount: merged.filter(({ isResumed }) => isResumed).length,
	};
}
