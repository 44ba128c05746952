// The POST routes' common part: the JSON body, the idempotency key and the response status.

import type { BunRequest } from "bun";
import type { ListedSession } from "../registry/list";
import { HttpError, type RouteTable, readJsonBody } from "./http";
import { IdempotencyCache } from "./idempotency";
import type { ActionResult } from "./model";

const REQUEST_ID = /^[\w-]{1,100}$/;

export interface ActionRequest {
	params: Record<string, string>;
	body: Record<string, unknown>;
	/** Every listed session, those that have ended included. */
	all: ListedSession[];
}

/** Creates a POST route that calls `execute` once for each `Idempotency-Key`. */
export type ActionRouteFactory = (execute: (request: ActionRequest) => Promise<ActionResult>) => RouteTable[string];

/** Validates a client-chosen id, which is kept in memory and in the session file. */
export function parseRequestId(value: unknown, name: string): string | undefined {
	if (value === undefined || value === null) return undefined;
	if (typeof value === "string" && REQUEST_ID.test(value)) return value;
	throw new HttpError(400, `${name} must be 1 to 100 letters, digits, "-" or "_".`);
}

export function createActionRouteFactory(readSessions: () => Promise<ListedSession[]>): ActionRouteFactory {
	const cache = new IdempotencyCache();
	return execute => ({
		async POST(request: BunRequest): Promise<Response> {
			const key = parseRequestId(request.headers.get("idempotency-key"), "Idempotency-Key");
			// The body is read first, so that a request that stalls halfway does not hold the key.
			const body = await readJsonBody(request);
			const result = await cache.executeOnce(key && `${request.url} ${key}`, async () =>
				execute({ params: request.params, body, all: await readSessions() }),
			);
			return Response.json(result, { status: result.ok ? 200 : 409 });
		},
	});
}
