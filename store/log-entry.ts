// The schema of a log entry. The session entry and the session record both store these.

import type { GenericSchema, InferOutput, ObjectEntries } from "valibot";
import type { LogEntry, LogEvent } from "../episode/log-event";
import { redactSecrets } from "../secrets";
import { timestampSchema } from "./format";
import { v } from "./valibot";

export const causeSchema = v.picklist([
	"limit",
	"outage",
	"pause",
	"paid",
	"reserve",
	"deadline",
	"credential",
	"emptyResponse",
	"truncation",
]);
export const basisSchema = v.picklist(["report", "meter", "refusal", "latest", "nothing"]);
export const deferralReasonSchema = v.picklist(["typing", "editor", "busy", "schedule", "deadline"]);

/** The schema of a `BlockSummary`. */
export const blockSummarySchema = v.object({ cause: causeSchema, label: v.string(), login: v.optional(v.string()) });

/** Text that can quote a provider's error. Releases before 0.3.0 stored it unredacted. */
const redactedTextSchema = v.pipe(v.string(), v.transform(redactSecrets));

const errorSummarySchema = v.object({
	kind: v.picklist(["limit", "passing", "login", "spendingCap", "emptyResponse", "truncation", "other"]),
	provider: v.string(),
	status: v.optional(v.number()),
	detail: v.optional(redactedTextSchema),
});

/** The schema of a `UsageReportError`. */
const usageReportErrorSchema = v.picklist(["none", "failed"]);

const defineEvent = <const Code extends string, const Values extends ObjectEntries>(code: Code, values: Values) =>
	v.object({ code: v.literal(code), ...values });

export const logEventSchema = v.variant("code", [
	defineEvent("blocked", {
		stop: blockSummarySchema,
		dueAt: timestampSchema,
		basis: basisSchema,
		reportProblem: v.optional(usageReportErrorSchema),
	}),
	defineEvent("ompWaits", { stop: blockSummarySchema, dueAt: timestampSchema }),
	defineEvent("resetMoved", { stop: blockSummarySchema, dueAt: timestampSchema }),
	defineEvent("restored", { stop: blockSummarySchema, dueAt: timestampSchema }),
	defineEvent("offered", {
		stop: blockSummarySchema,
		why: v.picklist(["overdue", "midResume", "asked"]),
		resetAt: timestampSchema,
	}),
	defineEvent("clockSetBack", {}),
	defineEvent("reportUnreadable", {}),
	defineEvent("wayClear", { by: v.picklist(["user", "report", "login", "session", "model"]) }),
	defineEvent("postponed", { by: deferralReasonSchema }),
	defineEvent("heldUp", { stop: blockSummarySchema, by: deferralReasonSchema }),
	defineEvent("trying", {}),
	defineEvent("tryFailed", { error: errorSummarySchema, dueAt: timestampSchema, tries: v.number() }),
	defineEvent("stillBlocked", { error: errorSummarySchema, dueAt: timestampSchema, messageKept: v.boolean() }),
	defineEvent("resumed", {
		stop: blockSummarySchema,
		otherModel: v.optional(v.string()),
		isQuiet: v.optional(v.boolean()),
	}),
	defineEvent("cancelled", { by: v.picklist(["command", "interrupt", "whileClosed", "off"]) }),
	defineEvent("movedOn", { by: v.picklist(["message", "clear", "switch", "otherOmp", "agentStopped"]) }),
	defineEvent("notWaiting", { error: errorSummarySchema, why: v.picklist(["off", "dismissed"]) }),
	defineEvent("overLimit", {
		stop: blockSummarySchema,
		resetAt: timestampSchema,
		setting: v.picklist(["maxWaitHours", "maxResumes", "enabled"]),
		value: v.number(),
	}),
	defineEvent("pauseSkipped", { stop: blockSummarySchema, resetAt: timestampSchema }),
	defineEvent("gaveUp", { stop: blockSummarySchema, error: errorSummarySchema, hours: v.number() }),
	defineEvent("cannotHold", {}),
	defineEvent("credentialNotRenewed", { provider: v.string() }),
	defineEvent("failed", { error: errorSummarySchema, waitsUntil: v.optional(timestampSchema) }),
	defineEvent("started", { text: v.optional(v.string()) }),
	defineEvent("finished", { text: v.optional(v.string()) }),
	defineEvent("asking", {
		what: v.picklist(["question", "approval", "plan", "redeem", "dialog"]),
		text: v.optional(v.string()),
		approvalId: v.optional(v.string()),
	}),
	defineEvent("answered", {
		what: v.picklist(["approval", "plan"]),
		isApproved: v.boolean(),
		by: v.picklist(["command", "omp"]),
		text: v.optional(v.string()),
	}),
	defineEvent("stalled", {
		on: v.picklist(["response", "tool", "jobs", "failures"]),
		minutes: v.number(),
		text: v.optional(v.string()),
		inSubagent: v.optional(v.boolean()),
	}),
	defineEvent("progressed", {}),
	defineEvent("stoppedShort", {}),
	defineEvent("interrupted", {}),
	defineEvent("cutOff", { isTimeUnknown: v.optional(v.boolean()) }),
	defineEvent("leftStopped", {}),
	defineEvent("crashed", {
		exitCode: v.number(),
		action: v.picklist(["reopened", "replaced", "tooOften", "off", "notReopenable"]),
	}),
	defineEvent("reopenedUnfinished", {}),
	defineEvent("carriedOn", {}),
	defineEvent("billed", { stop: blockSummarySchema, resetAt: timestampSchema, belowLimit: v.optional(v.boolean()) }),
	defineEvent("queued", { count: v.number() }),
	defineEvent("queueOffered", { count: v.number() }),
	defineEvent("promptNotStarted", { text: v.optional(v.string()) }),
	defineEvent("queueDropped", { texts: v.array(v.string()) }),
	defineEvent("switched", { enabled: v.boolean() }),
	/** An error in the settings, the install or a notification channel. */
	defineEvent("problem", { text: v.string() }),
	/** An entry of format version 1, which stored the formatted text. */
	defineEvent("worded", { kind: v.picklist(["blocked", "resumed", "gaveUp", "note"]), text: redactedTextSchema }),
]);

/** Fails to compile if `logEventSchema` would reject a `LogEvent`. */
export type CompleteSchema<Event extends InferOutput<typeof logEventSchema> = LogEvent> = Event;

/** `v.variant` tries its options in order, which is most of the time of listing sessions that have long logs. */
const eventSchemasByCode = new Map<unknown, GenericSchema<LogEvent>>(
	logEventSchema.options.map(option => [option.entries.code.literal, option]),
);
const selectEventSchema = (input: unknown): GenericSchema<LogEvent> =>
	eventSchemasByCode.get((input as { code?: unknown } | null)?.code) ?? logEventSchema;

export const logEntrySchema: GenericSchema<LogEntry> = v.object({
	at: timestampSchema,
	subagent: v.optional(v.string()),
	decision: v.lazy(selectEventSchema),
});

export const logEntrySchemaV1 = v.object({
	at: timestampSchema,
	kind: v.picklist(["blocked", "resumed", "gaveUp", "note"]),
	text: redactedTextSchema,
});

export function migrateLogEntry({ at, kind, text }: InferOutput<typeof logEntrySchemaV1>): LogEntry {
	return { at, decision: { code: "worded", kind, text } };
}
