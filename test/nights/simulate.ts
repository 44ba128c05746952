// Simulates one night, and returns its trace and its violations of the promises.

import { DEFAULTS } from "../../settings";
import { addClaim } from "../../store/notified";
import { HOUR, SECOND } from "../../time";
import { Clock, START_TIME } from "./clock";
import { SESSION_INCIDENTS, submitTypedPrompt, TERMINAL_INCIDENTS } from "./incidents";
import { InvariantChecker } from "./invariant-checker";
import { Omp } from "./omp";
import { Provider } from "./provider";
import { UsageReports } from "./usage-reports";

const END_TIME = START_TIME + 20 * HOUR;
/** The requests of one idle omp terminal, plus the one that a block may force. */
const MAX_USAGE_REQUESTS_PER_HOUR = 12 + 1;

class World {
	sessions = [];
	violations = [];
	trace = [];
	/** The phases that the episodes have been in. */
	reachedPhases = new Set();
	notifications = [];
	successfulRequests = new Map();
	successTimesByKey = new Map();
	#claims = [];

	constructor(readonly night) {
		this.settings = {
			...DEFAULTS,
			...night.settings,
			isOutageHoursSet: (night.settings.outageHours ?? DEFAULTS.outageHours) !== DEFAULTS.outageHours,
			pauseAtPercent: night.fault === "pause" ? 80 : 0,
		};
		this.clockErrorMs = Math.abs(night.clockOffsetMs);
		this.clock = new Clock(night.clockOffsetMs);
		this.provider = new Provider(night, this.clock);
		this.usageReports = new UsageReports(night, this.clock, this.provider);
	}

	addSession(startDelayMs) {
		const checker = new InvariantChecker(this, `session ${this.sessions.length}`);
		const omp = new Omp(this, checker);
		checker.omp = omp;
		this.sessions.push(omp);
		omp.open("ifNotDue");
		this.clock.scheduleAfter(startDelayMs, () => submitTypedPrompt(omp));
	}

	addIncident({ kind, offsetFromEndMs, ms, session }) {
		const omp = this.sessions[session % this.sessions.length];
		const applyIncident = SESSION_INCIDENTS[kind] ?? (this.night.isHeadless ? undefined : TERMINAL_INCIDENTS[kind]);
		this.clock.scheduleAfter(this.night.durationMs + offsetFromEndMs, () => {
			if (!applyIncident || !omp.runtime) return;
			this.trace.push([this.clock.now, omp.checker.name, `** ${kind} (${ms / SECOND} s)`]);
			applyIncident(omp, ms);
			this.scheduleAllTicks();
		});
	}

	recordSuccess(request) {
		const key = `${request.model} ${request.credentialId}`;
		this.successfulRequests.set(key, request);
		this.successTimesByKey.set(key, [
			...(this.successTimesByKey.get(key) ?? []),
			request.requestedAt - this.clock.offset,
		]);
		this.scheduleAllTicks();
	}

	claimBlockNotification(block) {
		const { claims, isFirst } = addClaim(this.#claims, "ntfy", "blocked", block, this.clock.wall);
		this.#claims = claims;
		if (isFirst) this.notifications.push(block);
	}

	scheduleAllTicks() {
		for (const omp of this.sessions) omp.scheduleTick(SECOND);
	}
}

/** Each of these incidents can cause another block, or hide from two sessions that theirs is the same. */
function getMaxNotificationCount({ night, sessions, clockErrorMs }) {
	const blockChangingKinds = [
		"outage",
		"reportDown",
		"switchModel",
		"clockBack",
		"prompt",
		"send",
		"queue",
		"burst",
		"schedule",
		"suspend",
	];
	const blockChangeCount = night.incidents.filter(({ kind }) => blockChangingKinds.includes(kind)).length;
	const hasSeveralResets =
		night.otherAccounts.length > 0 ||
		night.fallback ||
		night.report === "downUntilReset" ||
		(["at99", "noTime"].includes(night.report) && night.window === "opus");
	// A retry delay that is too short gives each session its own reset.
	if (night.retryAfter === "twoMinutes")
		return (1 + blockChangeCount) * sessions.length + (hasSeveralResets ? sessions.length : 0);
	const ambiguityCount =
		blockChangeCount + (hasSeveralResets ? 1 : 0) + (night.lateByMs > 0 ? 1 : 0) + (clockErrorMs > 0 ? 1 : 0);
	return 1 + ambiguityCount * sessions.length;
}

function checkFinalState(world) {
	for (const { checker } of world.sessions) checker.checkFinalState();
	const { length } = world.notifications;
	if (length > getMaxNotificationCount(world)) world.violations.push(`one block made ${length} notifications`);
	const maxCount =
		MAX_USAGE_REQUESTS_PER_HOUR + world.night.incidents.filter(({ kind }) => kind === "clockBack").length;
	for (const times of Object.values(world.usageReports.requestTimes)) {
		if (times.some((at, index) => times[index + maxCount] < at + HOUR))
			world.violations.push("too many usage requests");
	}
}

export async function simulateNight(generatedNight) {
	const night = { ...generatedNight, fallback: generatedNight.fault === "limit" ? generatedNight.fallback : null };
	const world = new World(night);
	for (const startDelayMs of night.sessions) world.addSession(startDelayMs);
	if (night.fault === "credential") world.clock.scheduleAfter(night.durationMs, () => world.scheduleAllTicks());
	for (const incident of night.incidents) world.addIncident(incident);
	await world.clock.runUntil(END_TIME, () => {
		for (const { checker } of world.sessions) checker.check();
	});
	checkFinalState(world);
	return world;
}

/** Returns the violations, and the trace that leads up to the first. */
export function formatTrace({ violations, trace }) {
	const isAboutOthers = ([, name, text]) =>
		/^session/.test(violations[0]) && !violations[0].startsWith(name) && !/^\*/.test(text);
	const lines = trace
		.filter(line => !isAboutOthers(line))
		.map(([at, name, text]) => {
			const time = new Date(at).toISOString().slice(11, 23);
			return `${time} ${name} ${typeof text === "function" ? text() : text}`;
		});
	const end = lines.findIndex(line => line.includes("VIOLATION")) + 1 || lines.length;
	return [...new Set(violations), ...lines.slice(Math.max(0, end - 25), end)].join("\n");
}
