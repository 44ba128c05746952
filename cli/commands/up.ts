import { getErrorMessage, UserError } from "../../errors";
import { Config, type Repository } from "../../launch/config";
import { parseDeadline } from "../../launch/deadline";
import { ensureSession, isPlanFor, startFreshSession } from "../../launch/ensure-session";
import { createNameFilter } from "../../launch/name-filter";
import { prepareLaunch } from "../../launch/prepare-launch";
import { hasPendingPrompt } from "../../launch/prompt-delivery";
import { getPlanNames, isPlanNamed, planStoppedSessions, type RestorePlan, reopenSession } from "../../launch/restore";
import { requireTmux } from "../../launch/tmux";
import { readSessions } from "../../registry/list";
import { getDataDirectory } from "../../registry/omp-directories";
import { getDeadline, readDeadlines } from "../../store/deadlines";
import type { RepositoryRef } from "../../store/task";
import { activateBacklogs, filterPendingTasks, selectBacklogs, waitForBacklogStart } from "../../tasks/activation";
import { readBacklog } from "../../tasks/store";
import { convertToRepositoryRef, findRepository, getSessionName } from "../../tasks/task";
import { printLine, printResult } from "../output";
import { type PreflightTarget, printPreflightCheck } from "../preflight";

async function printOutcome(name: string, action: () => Promise<string>): Promise<void> {
	try {
		printResult(name, true, await action());
	} catch (error) {
		printResult(name, false, getErrorMessage(error));
	}
}

/** Also activates the `repositories` that have no task yet, so that the runner picks up one that is added later. */
async function startBacklogs(backlogs: RepositoryRef[], repositories: Repository[]): Promise<void> {
	if (backlogs.length === 0) return;
	const started = activateBacklogs([...backlogs, ...repositories.map(convertToRepositoryRef)]);
	const describeStart = (backlog: RepositoryRef) => started.then(() => waitForBacklogStart(backlog));
	await Promise.all(backlogs.map(backlog => printOutcome(backlog.repository, () => describeStart(backlog))));
}

/** Returns each repository or session that `up` starts, once. A task keeps the name that its repository had. */
function listTargets(
	repositories: Repository[],
	selected: Repository[],
	backlogs: RepositoryRef[],
	plans: RestorePlan[],
): PreflightTarget[] {
	const targets = [
		...backlogs.map(backlog => ({
			name: backlog.repository,
			path: backlog.repositoryPath,
			args: findRepository(repositories, backlog)?.args ?? [],
		})),
		...plans.map(({ launch, path, flags }) => ({ name: launch.name, path, args: flags })),
		...selected,
	];
	return [...new Map(targets.map(target => [target.name, target])).values()];
}

interface UpOptions {
	fresh?: boolean;
	/** False for `--no-until`. */
	until?: string | false;
	keepUntil?: boolean;
}

export async function runUp(names: string[], { fresh, until, keepUntil }: UpOptions): Promise<void> {
	if (keepUntil && until !== undefined)
		throw new UserError("--keep-until cannot be combined with --until or --no-until.");
	const deadline = typeof until === "string" ? parseDeadline(until, Date.now()) : until === false ? null : undefined;
	requireTmux();
	const { repositories } = new Config();
	const { all } = await readSessions();
	const pendingTasks = filterPendingTasks(readBacklog().tasks, all);
	// The runner reopens the sessions of these tasks.
	const taskIds = new Set<number | undefined>(pendingTasks.map(({ id }) => id));
	const otherSessions = all.filter(({ launch }) => !taskIds.has(launch?.taskId));
	const { reopenable, unrestorable: left } = planStoppedSessions(repositories, otherSessions);
	const others = [...repositories, ...left.map(({ session }) => session)].map(({ name }) => name);
	const isSelected = createNameFilter(
		names,
		[...others, ...reopenable.flatMap(getPlanNames), ...pendingTasks.map(({ repository }) => repository)],
		name =>
			reopenable.some(plan => isPlanNamed(plan, name)) || pendingTasks.some(task => getSessionName(task) === name),
	);
	const backlogs = selectBacklogs(pendingTasks, repositories, isSelected);
	const plans = reopenable.filter(plan => names.length === 0 || names.some(name => isPlanNamed(plan, name)));
	const selected = repositories.filter(one => isSelected(one.name) || plans.some(plan => isPlanFor(one, plan)));
	const unconfigured = plans.filter(plan => !repositories.some(one => isPlanFor(one, plan)));

	for (const { session, advice } of left) {
		const isRelevant = isSelected(session.name) || selected.some(({ path }) => path === session.cwd);
		if (isRelevant) printLine(`${session.name}: stopped, and not reopened: ${advice}`);
	}
	if (selected.length + unconfigured.length + backlogs.length === 0) {
		const remedy = repositories.length === 0 ? ' Run "omp-auto-resume init" or "add <path>".' : "";
		throw new UserError(`Nothing to start.${remedy}`);
	}

	const targets = listTargets(repositories, selected, backlogs, unconfigured);
	const targetNames = [...targets, ...plans.map(({ launch }) => launch)].map(({ name }) => name);
	const deadlines = readDeadlines(getDataDirectory());
	if (keepUntil && targetNames.some(name => (getDeadline(deadlines, name) ?? Infinity) <= Date.now())) {
		return printLine('Nothing was started, since the --until time has passed. Run "up" to continue the work.');
	}
	prepareLaunch(names.length > 0 ? targetNames : undefined, deadline);

	const ensure = fresh ? startFreshSession : ensureSession;
	// A repository with a backlog gets no idle omp in its checkout.
	const needsSession = (repository: Repository) =>
		!backlogs.some(backlog => findRepository(repositories, backlog) === repository) ||
		plans.some(plan => isPlanFor(repository, plan)) ||
		(fresh ? Boolean(repository.prompt || repository.goal) : hasPendingPrompt(repository));
	const sessionsStarted = Promise.all([
		...selected
			.filter(needsSession)
			.map(repository => printOutcome(repository.name, () => ensure(repository, { all, reopenable }))),
		...unconfigured.map(plan => printOutcome(plan.launch.name, async () => (await reopenSession(plan)).text)),
	]);
	// An in-place task has to see the agent that is about to work in its checkout.
	if (pendingTasks.some(({ inPlace }) => inPlace)) await sessionsStarted;
	await Promise.all([
		sessionsStarted,
		startBacklogs(
			backlogs,
			repositories.filter(({ name }) => isSelected(name)),
		),
	]);
	await printPreflightCheck(targets);
}
