// Measures the hours of work lost in staged nights in the real omp. Each night has one incident, and 6 hours remain from
// the time at which the work could continue.

import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { HOUR, MINUTE, SECOND } from "../../time";
import { TASK } from "../support/environment";
import { waitUntil } from "../support/wait";
import { INCIDENTS } from "./incidents";
import { OMP_RETRIES, selectSubjects } from "./subjects";
import { catchFailure, chooseSize, printRow, startRpc, waitForQuiescence, withTestEnvironment } from "./tools";

const MAX_LOSS_MS = 6 * HOUR;
/** The times after the provider's recovery at which the clock stops. A loss is rounded up to the next of these. */
const CHECKPOINT_OFFSETS_MS = [
	5 * SECOND,
	30 * SECOND,
	2 * MINUTE,
	6 * MINUTE,
	30 * MINUTE,
	HOUR,
	3 * HOUR,
	MAX_LOSS_MS,
];

export function withStagedEnvironment(incident, subject, use) {
	return withTestEnvironment(
		{ ...subject, retry: { ...OMP_RETRIES, ...incident.retry, ...subject.retry } },
		testEnv => {
			incident.prepare?.(testEnv);
			return use(testEnv);
		},
	);
}

async function startInRpcMode(testEnv) {
	const omp = await startRpc(testEnv);
	return () => omp.prompt(TASK);
}

/** Never moves the clock back, although real time can have passed `time`. */
function advanceClockTo(testEnv, time) {
	if (time > testEnv.api.now()) testEnv.advanceClockTo(time);
}

async function settleAt(testEnv, time) {
	advanceClockTo(testEnv, time);
	await waitForQuiescence(testEnv);
}

/** Starts the incident, and advances the clock to the last checkpoint before its end. */
export async function enterIncident(testEnv, incident, subject) {
	const sendTask = await (incident.start ?? startInRpcMode)(testEnv, subject);
	const staged = incident.stage(testEnv, subject);
	await sendTask();
	await waitUntil(() => testEnv.api.requests.length > 0);
	await waitForQuiescence(testEnv);
	await staged.onBlocked?.();
	for (const checkpoint of staged.checkpoints) await settleAt(testEnv, checkpoint);
	return { hasResumed: () => testEnv.api.succeeded.length > 0, ...staged };
}

/** Returns the first of `offsetsMs` after the end of the incident at which the work has resumed, or else undefined. */
export function measureTimeLost(incident, subject, offsetsMs) {
	return withStagedEnvironment(incident, subject, async testEnv => {
		const { recoversAt, recover, hasResumed } = await enterIncident(testEnv, incident, subject);
		if (hasResumed()) throw new Error("The work resumed before recoversAt, so the incident is staged incorrectly");
		advanceClockTo(testEnv, recoversAt);
		await recover?.();
		for (const offsetMs of offsetsMs) {
			await settleAt(testEnv, recoversAt + offsetMs);
			if (hasResumed()) return offsetMs;
		}
	});
}

async function measureHoursLost(incident, subject) {
	return ((await measureTimeLost(incident, subject, CHECKPOINT_OFFSETS_MS)) ?? MAX_LOSS_MS) / HOUR;
}

const formatHours = value => (typeof value === "number" ? value.toFixed(2) : "failed");

/** NIGHTS=late,loop runs only those incidents. */
export async function benchmarkNights() {
	const subjects = selectSubjects();
	const runThrottled = pLimit(chooseSize(4) * availableParallelism());
	async function simulateNight(name) {
		const lost = await Promise.all(
			Object.values(subjects).map(subject => catchFailure(runThrottled(measureHoursLost, INCIDENTS[name], subject))),
		);
		printRow(`Hours lost: ${name}`, ...lost.map(formatHours));
		return lost;
	}
	printRow("Night", ...Object.keys(subjects));
	const results = await Promise.all((process.env.NIGHTS?.split(",") ?? Object.keys(INCIDENTS)).map(simulateNight));
	const totals = Object.keys(subjects).map((_, column) => results.reduce((sum, lost) => sum + lost[column], 0));
	printRow(`Hours lost in ${results.length} nights`, ...totals.map(formatHours));

	if (process.env.SUBJECTS) return;
	const isOmpAlone = (_, column) => Object.values(subjects)[column].extension === null;
	const bestLosses = results.map(lost => Math.min(MAX_LOSS_MS / HOUR, ...lost.filter(isOmpAlone)));
	console.log(
		`omp alone, with its best configuration for each night: ${formatHours(bestLosses.reduce((sum, hours) => sum + hours))}`,
	);
}
