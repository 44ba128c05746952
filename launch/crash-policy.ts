// Which exits of a launched omp are crashes, and how many of them are tolerated.

import { formatExitCode } from "../presentation/exit-code";
import type { SessionRecord } from "../store/record";
import { HOUR } from "../time";
import type { ExitReport } from "./supervisor-protocol";

/** The crash that reaches this count within `CRASH_WINDOW_MS` is not followed by a restart. */
const MAX_CRASH_COUNT = 3;
const CRASH_WINDOW_MS = HOUR;
/** omp handles these, and then exits with the signal's exit code. */
const STOP_SIGNALS = ["SIGHUP", "SIGINT", "SIGTERM"];

export function isCrash(
	{ exitCode, isRequested }: Pick<ExitReport, "exitCode" | "isRequested">,
	endedBy: SessionRecord["endedBy"],
): boolean {
	const isStopped = isRequested || endedBy === "user" || endedBy === "down";
	return exitCode !== 0 && !isStopped && !STOP_SIGNALS.includes(formatExitCode(exitCode));
}

/** Adds a crash at `now` to `crashTimes`, and drops the crashes that no longer count. */
export function addCrash(crashTimes: number[], now: number): number[] {
	return [...crashTimes.filter(time => time > now - CRASH_WINDOW_MS), now];
}

export const isCrashLimitReached = (crashTimes: number[]): boolean => crashTimes.length >= MAX_CRASH_COUNT;
