// The schema of a persisted wait, and its migrations from versions 1 and 2 of the session entry.

import type { InferOutput } from "valibot";
import type { WaitSnapshot } from "../episode/state";
import { type Block, createBlockFromFailure } from "../predicate";
import { timestampSchema } from "./format";
import { basisSchema, causeSchema } from "./log-entry";
import { v } from "./valibot";

const utilizationSchema = v.record(v.string(), v.record(v.string(), v.number()));

/** The fields of a block in every version. */
const blockFields = {
	provider: v.string(),
	model: v.string(),
	label: v.string(),
	window: v.optional(v.string()),
	since: timestampSchema,
	resetAt: timestampSchema,
};

/** The fields of a block since version 2. */
const blockFieldsV2 = {
	...blockFields,
	cause: causeSchema,
	basis: basisSchema,
	shared: v.optional(v.boolean()),
	credentialId: v.optional(v.number()),
};

const stageSchema = v.picklist(["waiting", "trying", "offered"]);

const blockSchema = v.object({
	...blockFieldsV2,
	utilization: utilizationSchema,
	isFromGateway: v.optional(v.boolean()),
	accountName: v.optional(v.string()),
});

export const waitSnapshotSchema = v.object({
	stage: stageSchema,
	block: blockSchema,
	alternatives: v.array(blockSchema),
	dueAt: timestampSchema,
	failedAttempts: v.number(),
	retryElapsedMs: v.number(),
	emptyResponseCount: v.optional(v.number()),
	isRecurrence: v.optional(v.boolean()),
	isQuiet: v.optional(v.boolean()),
	rejectedFingerprints: v.optional(v.array(v.string())),
});

const blockSchemaV2 = v.pipe(
	v.object({
		...blockFieldsV2,
		meters: utilizationSchema,
		byGateway: v.optional(v.boolean()),
		login: v.optional(v.string()),
	}),
	v.transform(
		({ meters, byGateway, login, ...fields }): Block => ({
			...fields,
			utilization: meters,
			isFromGateway: byGateway,
			accountName: login,
		}),
	),
);

export const waitSnapshotSchemaV2 = v.pipe(
	v.object({
		stage: stageSchema,
		block: blockSchemaV2,
		alternatives: v.array(blockSchemaV2),
		dueAt: timestampSchema,
		failedTries: v.number(),
		triedForMs: v.number(),
	}),
	v.transform(
		({ failedTries, triedForMs, ...fields }): WaitSnapshot => ({
			...fields,
			failedAttempts: failedTries,
			retryElapsedMs: triedForMs,
		}),
	),
);

export const phaseSchemaV1 = v.variant("kind", [
	v.object({ kind: v.literal("idle") }),
	v.object({
		kind: v.literal("confirming"),
		failure: v.object({
			provider: v.string(),
			model: v.string(),
			requestedAt: timestampSchema,
			at: timestampSchema,
			waitMs: v.optional(v.number()),
		}),
	}),
	v.object({
		kind: v.picklist(["waiting", "hosted", "trying", "offered"]),
		wait: v.object({
			block: v.object({
				...blockFields,
				meters: utilizationSchema,
				source: v.picklist(["report", "refusal", "guess", "pause"]),
			}),
			dueAt: timestampSchema,
			tries: v.number(),
			backedOffMs: v.number(),
		}),
	}),
]);

const BASIS_OF_SOURCE = { report: "report", refusal: "refusal", guess: "latest", pause: "report" } as const;

export function migratePhase(phase: InferOutput<typeof phaseSchemaV1>): WaitSnapshot | null {
	if (phase.kind === "idle") return null;
	if (phase.kind === "confirming") {
		const { waitMs, ...failure } = phase.failure;
		const block = createBlockFromFailure({ ...failure, retryAfterMs: waitMs, kind: "limit", detail: "" });
		return { stage: "waiting", block, alternatives: [], dueAt: block.resetAt, failedAttempts: 0, retryElapsedMs: 0 };
	}
	const { source, meters, ...fields } = phase.wait.block;
	return {
		stage: phase.kind === "hosted" ? "waiting" : phase.kind,
		block: {
			...fields,
			utilization: meters,
			cause: source === "pause" ? "pause" : "limit",
			basis: BASIS_OF_SOURCE[source],
		},
		alternatives: [],
		dueAt: phase.kind === "hosted" ? fields.resetAt : phase.wait.dueAt,
		failedAttempts: phase.wait.tries,
		retryElapsedMs: phase.wait.backedOffMs,
	};
}
