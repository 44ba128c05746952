// Types and helpers for the handlers in `Bun.serve`'s route table.

import type { BunRequest } from "bun";
import { getErrorMessage, UserError } from "../errors";

export type RouteHandler = (request: BunRequest) => Response | Promise<Response>;
/** Handlers by path pattern and method. */
export type RouteTable = Record<string, { GET?: RouteHandler; POST?: RouteHandler }>;

/** Thrown by a handler to respond with `status`, and with `message` as the text of a failed result. */
export class HttpError extends Error {
	constructor(
		readonly status: number,
		message: string,
	) {
		super(message);
	}
}

export function createErrorResponse(error: unknown): Response {
	const status = error instanceof HttpError ? error.status : error instanceof UserError ? 409 : 500;
	return Response.json({ ok: false, text: getErrorMessage(error) }, { status });
}

/** Parses the request body. An empty body reads as an empty object. */
export async function readJsonBody(request: Request): Promise<Record<string, unknown>> {
	const text = await request.text();
	try {
		return JSON.parse(text || "{}") ?? {};
	} catch (error) {
		throw new HttpError(400, `The request body is not valid JSON: ${getErrorMessage(error)}`);
	}
}

/** Returns `routes` with each handler replaced by `wrap(handler)`. */
export function wrapRoutes(routes: RouteTable, wrap: (handler: RouteHandler) => RouteHandler): RouteTable {
	const wrapMethods = (methods: RouteTable[string]) =>
		Object.fromEntries(Object.entries(methods).map(([method, handler]) => [method, wrap(handler)]));
	return Object.fromEntries(Object.entries(routes).map(([path, methods]) => [path, wrapMethods(methods)]));
}
