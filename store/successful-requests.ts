// served.json: for each model and credential, the latest request of any session that succeeded within the plan's quota.
// A waiting session reads it to retry early.

import { join } from "node:path";
import type { InferOutput } from "valibot";
import { DAY } from "../time";
import { updateJson } from "./files";
import { type Format, readStored, timestampSchema } from "./format";
import { v } from "./valibot";

const requestSchemaV1 = v.object({
	provider: v.string(),
	model: v.string(),
	credentialId: v.optional(v.number()),
	requestedAt: timestampSchema,
});
const requestSchema = v.object({
	...requestSchemaV1.entries,
	/** The usage windows that count the request. Empty if the account's windows were unknown. */
	windowIds: v.array(v.string()),
});
const fileSchema = v.object({ version: v.literal(2), requests: v.array(requestSchema) });

type StoredRequest = InferOutput<typeof requestSchema>;
type RequestsFile = InferOutput<typeof fileSchema>;

const fileSchemaV1 = v.pipe(
	v.object({ requests: v.array(requestSchemaV1) }),
	v.transform(
		({ requests }): RequestsFile => ({
			version: 2,
			requests: requests.map(request => ({ ...request, windowIds: [] })),
		}),
	),
);

const REQUESTS_FILE: Format<RequestsFile> = { 1: fileSchemaV1, 2: fileSchema };
const REQUEST_TTL_MS = DAY;

const getRequestsPath = (directory: string): string => join(directory, "served.json");
const getKey = ({ provider, model, credentialId }: StoredRequest): string => `${provider} ${model} ${credentialId}`;

export function readSuccessfulRequests(directory: string): StoredRequest[] {
	const stored = readStored(REQUESTS_FILE, getRequestsPath(directory));
	return stored.kind === "ok" ? stored.value.requests : [];
}

/** Takes no lock. If a concurrent write overwrites `request`, the session's next request restores the entry. */
export function recordSuccessfulRequest(directory: string, request: StoredRequest): void {
	const isKept = (other: StoredRequest) =>
		getKey(other) !== getKey(request) && other.requestedAt > request.requestedAt - REQUEST_TTL_MS;
	updateJson(
		REQUESTS_FILE,
		getRequestsPath(directory),
		(stored): RequestsFile => ({ version: 2, requests: [...(stored?.requests.filter(isKept) ?? []), request] }),
	);
}
