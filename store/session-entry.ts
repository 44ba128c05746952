// The entries that we append to omp's session file: a log entry, a snapshot, or a change to the prompt queue.

import type { InferOutput } from "valibot";
import type { PromptChanges } from "../session/events";
import { type Format, timestampSchema } from "./format";
import { logEntrySchema, logEntrySchemaV1, migrateLogEntry } from "./log-entry";
import { v } from "./valibot";
import { migratePhase, phaseSchemaV1, waitSnapshotSchema, waitSnapshotSchemaV2 } from "./wait-snapshot";

export const ENTRY_TYPE = "omp-auto-resume";

/** omp truncates any string in an entry at 500,000 UTF-16 code units, so a prompt is stored in chunks below that. */
const PROMPT_CHUNK = /.{1,200000}/gsu;

const pauseOverridesSchema = v.record(v.string(), timestampSchema);

const snapshotSchema = v.object({
	wait: v.nullable(waitSnapshotSchema),
	resumes: v.number(),
	isCancelled: v.boolean(),
	pauseOverrides: pauseOverridesSchema,
	subagentIds: v.optional(v.array(v.string())),
	offeredPromptIds: v.optional(v.array(v.string())),
	enabledOverride: v.optional(v.boolean()),
});

/** Applied in the order of the keys. A prompt's text is stored once, in `added`, and then referred to by its id. */
const promptChangesSchema = v.object({
	cleared: v.optional(v.boolean()),
	added: v.optional(
		v.array(v.object({ id: v.string(), chunks: v.array(v.string()), isGoal: v.optional(v.boolean()) })),
	),
	sent: v.optional(v.array(v.string())),
	removed: v.optional(v.array(v.string())),
});

const sessionEntrySchema = v.object({
	version: v.literal(3),
	/** The session's id. A fork copies the entries, and ignores them. */
	session: v.string(),
	line: v.optional(logEntrySchema),
	state: v.optional(snapshotSchema),
	prompts: v.optional(promptChangesSchema),
	/** Appended by the `cancel` command while no omp has the session open. It cancels the wait and the prompt queue. */
	cancelled: v.optional(v.boolean()),
});

export type SessionEntry = InferOutput<typeof sessionEntrySchema>;

export function serializePromptChanges({ added, sent, removed }: PromptChanges): SessionEntry["prompts"] {
	const omitIfEmpty = <T>(items: T[]) => (items.length > 0 ? items : undefined);
	return {
		added: omitIfEmpty(added.map(({ id, text, isGoal }) => ({ id, chunks: text.match(PROMPT_CHUNK) ?? [], isGoal }))),
		sent: omitIfEmpty(sent),
		removed: omitIfEmpty(removed),
	};
}

const version1 = v.pipe(
	v.object({
		...logEntrySchemaV1.entries,
		session: v.string(),
		enabled: v.optional(v.boolean()),
		state: v.object({
			phase: phaseSchemaV1,
			resumes: v.number(),
			dismissed: v.optional(v.boolean(), false),
			unpaused: v.optional(pauseOverridesSchema, {}),
		}),
	}),
	v.transform((entry): SessionEntry => {
		const { phase, resumes, dismissed: isCancelled, unpaused: pauseOverrides } = entry.state;
		const state = { wait: migratePhase(phase), resumes, isCancelled, pauseOverrides, enabledOverride: entry.enabled };
		return { version: 3, session: entry.session, line: migrateLogEntry(entry), state };
	}),
);

/** Version 2 stored the whole prompt queue in each snapshot. */
const version2 = v.pipe(
	v.object({
		session: v.string(),
		line: v.optional(logEntrySchema),
		enabled: v.optional(v.boolean()),
		state: v.optional(
			v.object({
				wait: v.nullable(waitSnapshotSchemaV2),
				resumes: v.number(),
				dismissed: v.boolean(),
				pausesOverriddenUntil: pauseOverridesSchema,
				queue: v.array(v.string()),
			}),
		),
	}),
	v.transform(({ session, line, enabled: enabledOverride, state }): SessionEntry => {
		if (!state) return { version: 3, session, line };
		const { wait, resumes, dismissed: isCancelled, pausesOverriddenUntil: pauseOverrides, queue } = state;
		const added = queue.map((text, index) => ({ id: `version-2-${index}`, chunks: [text] }));
		const snapshot = { wait, resumes, isCancelled, pauseOverrides, enabledOverride };
		return { version: 3, session, line, state: snapshot, prompts: { cleared: true, added } };
	}),
);

export const SESSION_ENTRY: Format<SessionEntry> = { 1: version1, 2: version2, 3: sessionEntrySchema };
