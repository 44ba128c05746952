// The /api/ routes for the report and the backlog. A request identifies a repository by its name in the config.

import type { BunRequest } from "bun";
import { Config } from "../launch/config";
import { prepareLaunch } from "../launch/prepare-launch";
import type { SessionList } from "../registry/list";
import { cacheByStamp } from "../store/files";
import { activateBacklogs, filterPendingTasks, selectBacklogs, waitForBacklogStart } from "../tasks/activation";
import { addTasks, moveTask, removeTask, retryTask } from "../tasks/commands";
import { listMergeCommands, readTaskDiff } from "../tasks/diff";
import { parseOpenItems } from "../tasks/markdown-list";
import { createReport, selectReportHistory } from "../tasks/report";
import { getBacklogStatuses } from "../tasks/status";
import { getBacklogStamp, getTask, readBacklog } from "../tasks/store";
import { HOUR } from "../time";
import type { ActionRequest, ActionRouteFactory } from "./action-route";
import { HttpError, type RouteTable } from "./http";
import { type ActionResult, REPORT_PERIODS, type ReportView, type TaskDetail } from "./model";

const readCachedBacklog = cacheByStamp(getBacklogStamp, readBacklog);

function parseTaskId(value: unknown): number {
	if (/^[1-9]\d{0,9}$/.test(String(value))) return Number(value);
	throw new HttpError(400, "A task's id must be a positive integer.");
}

async function createReportView(request: Request, list: SessionList): Promise<ReportView> {
	const requestedHours = Number(new URL(request.url).searchParams.get("hours"));
	const { hours } = REPORT_PERIODS.find(period => period.hours === requestedHours) ?? REPORT_PERIODS[0];
	const since = Date.now() - hours * HOUR;
	const { all: sessions } = await list.read(selectReportHistory(since));
	const [backlog, now] = [readCachedBacklog(), Date.now()];
	const report = createReport({ backlog, sessions, since, now });
	return { report, backlogs: getBacklogStatuses(backlog) };
}

async function readTaskDetail({ params }: BunRequest): Promise<TaskDetail> {
	const task = getTask(parseTaskId(params.id));
	const diff = await readTaskDiff(task);
	return { prompt: task.prompt, check: task.check, diff, mergeCommands: listMergeCommands(task, diff) };
}

async function addRequestedTasks({ params, body }: ActionRequest): Promise<ActionResult> {
	const repository = new Config().repositories.find(({ name }) => name === params.name);
	if (!repository) throw new HttpError(404, "No repository in the config has that name.");
	const { text, isList, inPlace, after } = body;
	if (typeof text !== "string") throw new HttpError(400, 'Send JSON such as {"text": "a task"}.');
	const texts = isList === true ? parseOpenItems(text) : [text];
	if (texts.length === 0) throw new HttpError(400, 'The list has no open item. Start each task with "- " or "1. ".');
	const options = { inPlace: inPlace === true, after: after ? parseTaskId(after) : undefined };
	const ids = (await addTasks(repository, texts, options)).map(({ id }) => id);
	return { ok: true, text: ids.length > 1 ? `Added tasks ${ids[0]} to ${ids.at(-1)}.` : `Added task ${ids[0]}.` };
}

/** Starts the tasks as `up <name>` does, but sends no configured prompt and reopens no other session. */
async function startBacklog({ params, all }: ActionRequest): Promise<ActionResult> {
	const pendingTasks = filterPendingTasks(readBacklog().tasks, all);
	const [backlog] = selectBacklogs(pendingTasks, [], name => name === params.name);
	if (!backlog) return { ok: false, text: "It has no task to start." };
	prepareLaunch([backlog.repository]);
	await activateBacklogs([backlog]);
	return { ok: true, text: await waitForBacklogStart(backlog) };
}

export function createBacklogRoutes(createActionRoute: ActionRouteFactory, list: SessionList): RouteTable {
	const createTaskRoute = (execute: (id: number) => Promise<string>) =>
		createActionRoute(async ({ params }) => ({ ok: true, text: await execute(parseTaskId(params.id)) }));
	return {
		"/api/report": { GET: async request => Response.json(await createReportView(request, list)) },
		"/api/backlogs": { GET: () => Response.json(new Config().repositories.map(({ name }) => name)) },
		"/api/backlogs/:name/add": createActionRoute(addRequestedTasks),
		"/api/backlogs/:name/start": createActionRoute(startBacklog),
		"/api/tasks/:id": { GET: async request => Response.json(await readTaskDetail(request)) },
		"/api/tasks/:id/retry": createTaskRoute(async id => {
			const ids = (await retryTask(id)).map(task => task.id);
			return `Queued again: task ${ids.join(", ")}.`;
		}),
		"/api/tasks/:id/run-next": createTaskRoute(async id => {
			moveTask(id, 1);
			return "It is first among its repository's queued tasks.";
		}),
		"/api/tasks/:id/remove": createTaskRoute(async id => ["Removed.", ...(await removeTask(id))].join(" ")),
	};
}
