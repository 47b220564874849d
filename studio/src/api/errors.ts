type Body = { code?: string; message?: string; where?: string | null; fix?: string | null };

/** A refusal by the server, or with status 0, a failure to reach it. */
export class ApiError extends Error {
  readonly status: number;
  readonly code: string;
  readonly where: string | null;
  readonly fix: string | null;
  /** All that the server said. */
  readonly body: Record<string, unknown>;

  constructor(status: number, body: Body) {
    super(body.message ?? `The server answered with status ${status}.`);
    this.status = status;
    this.code = body.code ?? "http";
    this.where = body.where ?? null;
    this.fix = body.fix ?? null;
    this.body = body;
  }

  /** Whether the same request may succeed later. */
  get isTransient() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}
