// The fast-check arbitrary for a night: the fault that stops the work, how the provider reports it, and the incidents.

import * as fc from "fast-check";
import { HOUR, MINUTE, SECOND } from "../../time";

const generateInteger = (min, max) => fc.integer({ min, max });
const generateWholeSeconds = (min, max) => generateInteger(min / SECOND, max / SECOND).map(count => count * SECOND);
const withDefault = (defaultValue, other) =>
	fc.oneof({ withCrossShrink: true }, { arbitrary: fc.constant(defaultValue), weight: 1 }, other);
const rarelyTrue = withDefault(false, fc.boolean());

const INCIDENTS = [
	...["suspend", "restart", "restartOverdue", "clockBack", "outage", "reportDown", "newAccount", "lostStart"],
	...["key", "editor", "busy", "cancel", "escape", "prompt", "switchModel", "now", "queue", "schedule", "background"],
	...["send", "burst", "costCap"],
];

const incident = fc.record({
	kind: fc.constantFrom(...INCIDENTS),
	// Most races occur near the end of the fault.
	offsetFromEndMs: fc.oneof(
		generateInteger(-5 * HOUR, HOUR),
		generateInteger(-90 * SECOND, 90 * SECOND),
		generateInteger(-100, 3 * SECOND),
	),
	ms: fc.oneof(generateInteger(2 * SECOND, 2 * MINUTE), generateInteger(2 * SECOND, 4 * HOUR)),
	session: generateInteger(0, 3),
});

const durationMs = generateWholeSeconds(41 * MINUTE, 5 * HOUR);

export const nights = fc.record({
	fault: withDefault(
		"limit",
		fc.constantFrom(
			"outage",
			"gateway429",
			"gateway503",
			"pause",
			"paid",
			"billingCap",
			"credential",
			"emptyResponse",
			"truncation",
			"other",
		),
	),
	durationMs,
	/** The delay before each session's first prompt. */
	sessions: fc.array(generateInteger(0, 40 * MINUTE), { minLength: 1, maxLength: 4 }),
	window: fc.constantFrom("5h", "7d", "opus"),
	retryAfter: withDefault("exact", fc.constantFrom("none", "twoMinutes")),
	report: withDefault("accurate", fc.constantFrom("none", "at99", "at70", "noTime", "downUntilReset", "falseDrop")),
	lateByMs: withDefault(0, generateInteger(SECOND, 15 * MINUTE)),
	liftedAfterMs: withDefault(null, durationMs),
	/** The limit's duration on each further account, and on the fallback model. */
	otherAccounts: withDefault([], fc.array(durationMs, { maxLength: 2 })),
	fallback: withDefault(null, fc.oneof(durationMs, fc.constant(60 * HOUR))),
	/** The limit's error is worded as a billing cap. */
	isBillingWorded: rarelyTrue,
	/** For the `truncation` fault: how many responses of each session are truncated. */
	truncationCount: generateInteger(1, 5),
	ompWaits: rarelyTrue,
	ompRetries: withDefault(0, generateInteger(1, 4)),
	isHeadless: rarelyTrue,
	clockOffsetMs: withDefault(0, generateInteger(-5 * MINUTE, 5 * MINUTE)),
	cacheMs: generateInteger(3.75 * MINUTE, 5 * MINUTE),
	settings: fc.record({
		idleSeconds: fc.constantFrom(60, 0, 600),
		maxWaitHours: withDefault(192, fc.constant(3)),
		outageHours: withDefault(12, fc.constantFrom(0, 2)),
		maxResumes: fc.constantFrom(10, 1),
	}),
	incidents: fc.array(incident, { maxLength: 6 }),
});

/** One session, one account, and a limit that resets on time. */
export const DEFAULT_NIGHT = {
	fault: "limit",
	durationMs: HOUR,
	sessions: [0],
	window: "5h",
	retryAfter: "exact",
	report: "accurate",
	lateByMs: 0,
	liftedAfterMs: null,
	otherAccounts: [],
	fallback: null,
	isBillingWorded: false,
	truncationCount: 1,
	ompWaits: false,
	ompRetries: 0,
	isHeadless: false,
	clockOffsetMs: 0,
	cacheMs: 5 * MINUTE,
	settings: {},
	incidents: [],
};
