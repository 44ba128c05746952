// The dashboard's HTTP server: the page, bundled in memory at startup, and the API, behind the access checks.

import { join } from "node:path";
import { getErrorMessage, UserError } from "../errors";
import { type AccessPolicy, hasToken, isForeignRequest, MAX_BODY_BYTES, SECURITY_HEADERS } from "./access";
import { createApiRoutes } from "./api";
import { Feed } from "./feed";
import { createErrorResponse, HttpError, type RouteHandler, type RouteTable, wrapRoutes } from "./http";

/** Longer than a launch, which waits up to 60 s for omp to start. */
const IDLE_TIMEOUT_SECONDS = 90;

const FOREIGN_REQUEST_TEXT =
	"Foreign Host or Origin. Behind a reverse proxy, start dash with --url <its https origin>.";

const getPagePath = (name: string): string => join(import.meta.dirname, "page", name);

async function createAssetRoutes(): Promise<RouteTable> {
	const { outputs } = await Bun.build({
		entrypoints: [getPagePath("main.tsx")],
		minify: true,
		// Bun ignores tsconfig.json in an installed package.
		jsx: { runtime: "automatic", importSource: "preact", development: false },
	});
	const createRoute = (asset: Blob) => ({ GET: () => new Response(asset) });
	return {
		"/style.css": createRoute(Bun.file(getPagePath("style.css"))),
		"/icon.svg": createRoute(Bun.file(getPagePath("icon.svg"))),
		"/main.js": createRoute(new Blob(outputs, { type: "text/javascript" })),
	};
}

/** Wraps `handler` with the Host and Origin check, error responses and the security headers. */
function protectHandler(handler: RouteHandler, access: AccessPolicy): RouteHandler {
	return async request => {
		const response = await Promise.try(() => {
			if (isForeignRequest(request, access)) throw new HttpError(403, FOREIGN_REQUEST_TEXT);
			return handler(request);
		}).catch(createErrorResponse);
		for (const [name, value] of Object.entries(SECURITY_HEADERS)) response.headers.set(name, value);
		return response;
	};
}

function requireToken(handler: RouteHandler, access: AccessPolicy): RouteHandler {
	return request => {
		if (!hasToken(request, access)) throw new HttpError(401, "Wrong or missing token. Use the URL that dash printed.");
		return handler(request);
	};
}

function rejectUnknownRoute(): never {
	throw new HttpError(404, "No such route.");
}

interface ServerOptions {
	/** 0 selects any free port. */
	port: number;
	access: AccessPolicy;
	feed?: Feed;
	/** Called when a browser loads the page from a URL with the token. */
	onUrlOpened?(): void;
}

async function createRoutes(access: AccessPolicy, feed: Feed, onUrlOpened?: () => void): Promise<RouteTable> {
	const unknownRoute = { GET: rejectUnknownRoute, POST: rejectUnknownRoute };
	const servePage: RouteHandler = request => {
		if (hasToken(request, access)) onUrlOpened?.();
		return new Response(Bun.file(getPagePath("index.html")));
	};
	const routes = {
		"/": { GET: servePage },
		...(await createAssetRoutes()),
		...wrapRoutes({ ...createApiRoutes(feed), "/api/*": unknownRoute }, handler => requireToken(handler, access)),
		"/*": unknownRoute,
	};
	return wrapRoutes(routes, handler => protectHandler(handler, access));
}

export async function startDashboardServer(options: ServerOptions): Promise<{ port: number; stop(): Promise<void> }> {
	const { port, access, feed = new Feed(), onUrlOpened } = options;
	const routes = await createRoutes(access, feed, onUrlOpened);
	try {
		const server = Bun.serve({
			hostname: "127.0.0.1",
			port,
			development: false,
			// With `development: false`, the default is to share a port that is in use.
			reusePort: false,
			maxRequestBodySize: MAX_BODY_BYTES,
			idleTimeout: IDLE_TIMEOUT_SECONDS,
			routes,
		});
		return {
			port: server.port ?? port,
			stop: () => server.stop(true).finally(() => feed.list.close()),
		};
	} catch (error) {
		const isInUse = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
		const reason = isInUse ? "is in use" : `cannot be opened (${getErrorMessage(error)})`;
		throw new UserError(`Port ${port} ${reason}. Choose another with --port.`);
	}
}
