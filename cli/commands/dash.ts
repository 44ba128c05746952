import { createToken } from "../../dashboard/access";
import { openThroughRedirectFile, removeRedirectFile } from "../../dashboard/redirect-file";
import { startDashboardServer } from "../../dashboard/server";
import { EXIT_CODES, UserError } from "../../errors";
import { hasDesktop } from "../../notify/desktop";
import { getDataDirectory } from "../../registry/omp-directories";
import { findProcess, readProcessTable } from "../../registry/process-table";
import {
	type DashboardServer,
	readOriginToken,
	readServerFiles,
	removeOriginToken,
	removeServerFile,
	writeLinkOrigin,
	writeOriginToken,
	writeServerFile,
} from "../../store/dashboard";
import { printError, printLine } from "../output";

interface DashOptions {
	port?: number;
	url?: string;
	newToken?: boolean;
	browser: boolean;
}

const DEFAULT_PORT = 8787;

/** Returns the normalized origin in `value`. The error omits `value`, which may hold a token or a password. */
function parseOrigin(value: string): string {
	const url = URL.parse(value.trim());
	if (url?.protocol === "https:" && url.href === `${url.origin}/`) return url.origin;
	throw new UserError(
		"--url must be an https origin with no path, query or credentials, such as https://host.example.ts.net.",
		EXIT_CODES.usage,
	);
}

function listRunningServers(directory: string): DashboardServer[] {
	const processes = readProcessTable();
	return readServerFiles(directory).filter(({ pid, startedAt }) => findProcess(processes, pid, startedAt));
}

const formatLocalUrl = ({ port, token }: DashboardServer): string => `http://127.0.0.1:${port}/?token=${token}`;

async function startServer(
	directory: string,
	origin: string | null,
	{ port = DEFAULT_PORT, newToken }: DashOptions,
	otherServers: DashboardServer[],
): Promise<DashboardServer> {
	// With --url the token outlives the process, so that a link in a push still works after a restart.
	const token = (origin && !newToken && readOriginToken(directory, origin)) || createToken();
	const onUrlOpened = (): void => removeRedirectFile(boundPort);
	const { port: boundPort } = await startDashboardServer({ port, access: { token, origin }, onUrlOpened });
	const server: DashboardServer = {
		version: 1,
		pid: process.pid,
		startedAt: Date.now(),
		port: boundPort,
		token,
		origin,
	};
	process.on("exit", () => {
		removeServerFile(directory, boundPort);
		removeRedirectFile(boundPort);
	});
	for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit());
	try {
		if (origin) writeOriginToken(directory, origin, token);
		else if (newToken) removeOriginToken(directory);
		writeLinkOrigin(directory, origin ?? otherServers.find(other => other.origin)?.origin ?? null);
		writeServerFile(directory, server);
	} catch (error) {
		// Without --url, the files only let a second `dash` find this one.
		if (origin || newToken) throw error;
	}
	return server;
}

export async function runDash(options: DashOptions): Promise<void> {
	const origin = options.url === undefined ? null : parseOrigin(options.url);
	const directory = getDataDirectory();
	const runningServers = listRunningServers(directory);
	const existing = runningServers.find(({ port }) => options.port === undefined || options.port === port);
	// Any running server may still accept the old token.
	const conflicting = options.newToken ? runningServers[0] : origin && origin !== existing?.origin && existing;
	if (conflicting) {
		const option = options.newToken ? "--new-token" : "--url";
		throw new UserError(
			`A dashboard runs on port ${conflicting.port} (pid ${conflicting.pid}). Stop it to apply ${option}.`,
		);
	}

	const server = existing ?? (await startServer(directory, origin, options, runningServers));
	printLine(formatLocalUrl(server));
	if (server.origin) printLine(`${server.origin}/?token=${server.token}`);
	if (server.origin) printError("Open the second URL once on your phone. Links in pushes then work there.");
	const stopHint = existing
		? `The dashboard was already running, as pid ${server.pid}.`
		: "Ctrl-C stops the dashboard.";
	printError(`Anyone with the token can send messages to your agents. ${stopHint}`);
	if (!options.browser || !hasDesktop(process.env)) return;
	await openThroughRedirectFile(formatLocalUrl(server), server.port).catch(() =>
		printError("Open the URL in a browser."),
	);
}
