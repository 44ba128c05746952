// This process's control socket, which is created again if its file is removed.

import { existsSync } from "node:fs";
import type { Server } from "node:net";
import { dirname } from "node:path";
import { type CommandHandler, startControlServer } from "../ipc/server";
import { createPrivateDirectory } from "../store/files";
import { getSocketPath, type SessionRecord } from "../store/record";
import { getHostStoreDirectory, type Host, logError, runOrLogError } from "./omp/host";

export class ControlSocket {
	readonly #path: string;
	#server?: Server;

	constructor(
		private readonly host: Host,
		processKey: string,
		private readonly executeCommand: CommandHandler,
		private readonly getUnsavedRecord: () => SessionRecord | undefined,
	) {
		this.#path = getSocketPath(getHostStoreDirectory(host), processKey);
		this.#listen();
	}

	restoreIfRemoved(): void {
		if (this.#server?.listening && !existsSync(this.#path)) this.#listen();
	}

	close(): void {
		this.#server?.close();
	}

	#listen(): void {
		const { host } = this;
		runOrLogError(host, "listen for commands", () => {
			this.close();
			createPrivateDirectory(dirname(this.#path));
			const onError = (error: unknown) => logError(host, "listen for commands", error);
			this.#server = startControlServer(this.#path, this.executeCommand, onError, this.getUnsavedRecord);
		});
	}
}
