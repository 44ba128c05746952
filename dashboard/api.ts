// The /api/ routes. A request identifies a session or a repository by id, and never by path.

import { basename } from "node:path";
import { Config } from "../launch/config";
import { findRepositories } from "../launch/find-repositories";
import { findPendingPrompt, launchRepository } from "../launch/launch-repository";
import { controlSession, filterWaitingSessions } from "../registry/control";
import { readOpenDialogs } from "../registry/dialogs";
import { isLive, type ListedSession, toPublicJson } from "../registry/list";
import { formatPath } from "../registry/omp-directories";
import { formatStatusLabel } from "../registry/status";
import { type ActionRequest, createActionRouteFactory, parseRequestId } from "./action-route";
import { createBacklogRoutes } from "./backlog-api";
import type { Feed } from "./feed";
import { HttpError, type RouteTable } from "./http";
import { IdempotencyCache } from "./idempotency";
import { type ActionResult, LONG_POLL_TIMEOUT_MS, type RepositoryView } from "./model";
import { SESSION_ACTIONS } from "./session-actions";
import { readFullMessage, readRecentMessages } from "./transcript";

const MAX_CONVERSATION_LINES = 1000;

const getRepositoryId = (path: string): string => Bun.SHA256.hash(path, "hex").slice(0, 16);

async function getUpdate(feed: Feed, request: Request): Promise<Response> {
	const query = new URL(request.url).searchParams;
	const timeoutMs = query.get("wait") === "true" ? LONG_POLL_TIMEOUT_MS : 0;
	return Response.json(await feed.getUpdate(query.get("cursor"), timeoutMs));
}

async function resumeAll(sessions: ListedSession[]): Promise<ActionResult> {
	const targets = filterWaitingSessions(sessions, "resume");
	if (targets.length === 0) return { ok: false, text: "Nothing is waiting." };
	const sessionResults = await Promise.all(
		targets.map(async session => ({ name: session.name, ...(await controlSession(session, { type: "resume" })) })),
	);
	const resumedCount = sessionResults.filter(({ ok }) => ok).length;
	return { ok: resumedCount === targets.length, text: `${resumedCount} of ${targets.length} resumed.`, sessionResults };
}

function getMessages({ file }: ListedSession, request: Request): Response {
	const id = new URL(request.url).searchParams.get("id");
	const found = id === null ? readRecentMessages(file, MAX_CONVERSATION_LINES) : readFullMessage(file, id);
	if (!found) throw new HttpError(404, "That message is no longer in the recent conversation.");
	return Response.json(found);
}

async function sendMessage({ params, body, all }: ActionRequest, cache: IdempotencyCache): Promise<ActionResult> {
	const session = findSession(all, params.id);
	const { text, messageId } = body;
	if (typeof text !== "string" || !text.trim()) throw new HttpError(400, 'Send JSON such as {"text": "a message"}.');
	// The session remembers `requestId` too, which covers a restart of this server.
	const requestId = parseRequestId(messageId, "messageId");
	const action = { type: "send", text, requestId } as const;
	return cache.executeOnce(requestId && `${session.id} ${requestId}`, () => controlSession(session, action));
}

function answerApproval({ params, body, all }: ActionRequest, isApproved: boolean): Promise<ActionResult> {
	const { approvalId } = body;
	if (typeof approvalId !== "string") throw new HttpError(400, "approvalId must be the id of an open approval.");
	return controlSession(findSession(all, params.id), { type: "answerApproval", approvalId, isApproved });
}

function listRepositories(sessions: ListedSession[]): RepositoryView[] {
	return findRepositories(new Config().folders).map(path => {
		const sessionsInPath = sessions.filter(({ cwd }) => cwd === path);
		return {
			id: getRepositoryId(path),
			name: basename(path),
			displayPath: formatPath(path),
			runningNames: sessionsInPath.filter(isLive).map(({ name }) => name),
			stoppedNames: sessionsInPath.filter(({ state }) => state === "stopped").map(({ name }) => name),
			pendingPrompt: findPendingPrompt(path),
		};
	});
}

async function launchRequestedRepository({ params, body, all }: ActionRequest): Promise<ActionResult> {
	const path = findRepositories(new Config().folders).find(path => getRepositoryId(path) === params.id);
	if (!path) throw new HttpError(404, "No such repository under the config's folders key.");
	const { evenIfRunning, remember, withPrompt } = body;
	const options = {
		evenIfRunning: evenIfRunning === true,
		remember: remember === true,
		withPrompt: withPrompt === true,
	};
	return launchRepository(path, all, options);
}

function findSession(sessions: ListedSession[], sessionId: string | undefined): ListedSession {
	const session = sessions.find(({ id }) => id === sessionId);
	if (!session) throw new HttpError(404, "That session has ended, and left no record.");
	return session;
}

export function createApiRoutes(feed: Feed): RouteTable {
	const readSessions = async () => (await feed.readSnapshot()).all;
	const createActionRoute = createActionRouteFactory(readSessions);
	/** Outlives one click: an undelivered draft can be sent again, and a delivered one cannot. */
	const messageCache = new IdempotencyCache(({ ok, kept }) => ok || kept === true);

	const sessionActionRoutes = Object.entries(SESSION_ACTIONS).map(([name, action]) => [
		`/api/sessions/:id/${name}`,
		createActionRoute(async ({ params, body, all }) => {
			const session = findSession(all, params.id);
			if (action.isAvailable(session)) return action.execute(session, { body, storeDirectory: feed.list.dir });
			return {
				ok: false,
				text: `Nothing was done: ${name} does not apply to a session whose status is "${formatStatusLabel(session.status)}".`,
			};
		}),
	]);

	return {
		"/api/updates": { GET: request => getUpdate(feed, request) },
		"/api/sessions": { GET: async () => Response.json(toPublicJson((await feed.readSnapshot()).sessions)) },
		"/api/sessions/:id/messages": {
			GET: async request => getMessages(findSession(await readSessions(), request.params.id), request),
		},
		"/api/sessions/:id/send": createActionRoute(request => sendMessage(request, messageCache)),
		"/api/sessions/:id/dialogs": {
			GET: async request => Response.json(await readOpenDialogs(findSession(await readSessions(), request.params.id))),
		},
		"/api/sessions/:id/approve": createActionRoute(request => answerApproval(request, true)),
		"/api/sessions/:id/deny": createActionRoute(request => answerApproval(request, false)),
		...Object.fromEntries(sessionActionRoutes),
		"/api/resume-all": createActionRoute(({ all }) => resumeAll(all)),
		"/api/repositories": { GET: async () => Response.json(listRepositories(await readSessions())) },
		"/api/repositories/:id/launch": createActionRoute(launchRequestedRepository),
		...createBacklogRoutes(createActionRoute, feed.list),
	};
}
