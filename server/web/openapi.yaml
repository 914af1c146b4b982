openapi: 3.0.3
info:
  title: snodo-bot
  version: "1"
  description: Read-only. The operator sees every run; a person sees those of the repositories that they can write to.
servers:
  - url: /api/v1
security:
  - adminToken: []
  - session: []
paths:
  /runs:
    get:
      operationId: listRuns
      summary: Runs, newest first
      parameters:
        - { name: host, in: query, schema: { type: string } }
        - { name: repo, in: query, description: "A repository's path or id. Add host if two hosts have it.", schema: { type: string } }
        - { name: state, in: query, schema: { $ref: "#/components/schemas/State" } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 200, default: 50 } }
        - { name: before, in: query, description: The previous page's next., schema: { type: string } }
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: { type: array, items: { $ref: "#/components/schemas/Run" } }
                  next: { type: string, description: Absent on the last page. }
        "400": { $ref: "#/components/responses/Error" }
        "401": { $ref: "#/components/responses/Error" }
  /runs/{id}:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getRun
      summary: One run, with its record
      responses:
        "200":
          description: The run.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Run"
                  - required: [record, has_receipt]
        "401": { $ref: "#/components/responses/Error" }
        "404": { $ref: "#/components/responses/Error" }
  /runs/{id}/audit:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getAudit
      summary: The whole audit chain of the run's repository
      responses:
        "200":
          description: One entry a line, from sequence 0, as `snodo-bot verify --audit` reads it.
          content:
            application/x-ndjson: { schema: { type: string } }
        "401": { $ref: "#/components/responses/Error" }
        "403": { $ref: "#/components/responses/Error" }
        "404": { $ref: "#/components/responses/Error" }
  /runs/{id}/receipt:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getReceipt
      summary: The signed receipt of the commit that the run delivered or reviewed
      responses:
        "200":
          description: A DSSE envelope.
          content:
            application/json:
              schema:
                type: object
                required: [payloadType, payload, signatures]
                properties:
                  payloadType: { type: string }
                  payload: { type: string, format: byte }
                  signatures:
                    type: array
                    items: { type: object, required: [sig], properties: { keyid: { type: string }, sig: { type: string, format: byte } } }
        "401": { $ref: "#/components/responses/Error" }
        "404": { $ref: "#/components/responses/Error" }
  /key:
    get:
      operationId: getKeys
      summary: The public keys that verify receipts, newest first
      security: []
      responses:
        "200":
          description: One PEM block for each key.
          content:
            application/x-pem-file: { schema: { type: string } }
components:
  securitySchemes:
    adminToken: { type: http, scheme: bearer, description: SNODO_ADMIN_TOKEN }
    session: { type: apiKey, in: cookie, name: snodo_session, description: Over HTTPS its name is __Host-snodo_session. }
  parameters:
    id: { name: id, in: path, required: true, schema: { type: string } }
  responses:
    Error:
      description: What is wrong. A run that the viewer may not see is a 404.
      content:
        application/json:
          schema: { type: object, required: [message], properties: { message: { type: string } } }
  schemas:
    State: { type: string, enum: [queued, running, waiting, done] }
    Run:
      type: object
      additionalProperties: false
      required: [id, host, repo_id, repo, thread, kind, title, actor, state, headline, merged, tokens, created, updated]
      properties:
        id: { type: string }
        host: { type: string }
        repo_id: { type: string }
        repo: { type: string, description: "The path, as it was when the run began." }
        thread:
          type: object
          description: The issue or change request on which the run was asked for.
          properties: { id: { type: string }, change: { type: boolean } }
        issue_url: { type: string }
        kind: { type: string, enum: [run, validate, review, merge, init, ready] }
        title: { type: string }
        actor: { type: string }
        state: { $ref: "#/components/schemas/State" }
        outcome: { type: string, enum: [passed, escalated, blocked, error, stopped, undelivered, awaiting_ci, continued] }
        headline: { type: string, description: The outcome or the progress in plain words. }
        change: { type: string, description: The change request that the run made or reviewed. }
        merged: { type: boolean }
        tokens: { type: integer, format: int64 }
        created: { type: string, format: date-time }
        updated: { type: string, format: date-time }
        has_receipt: { type: boolean, description: Not in lists. }
        record: { $ref: "#/components/schemas/Record" }
    Record:
      type: object
      description: What the loop did. Not in lists. It has further fields, and more may be added.
      properties:
        stage: { type: string, enum: ["", preparing, voting, coding, judging, delivering, done] }
        mode: { type: string }
        base: { type: string }
        commit: { type: string }
        halt:
          type: object
          properties: { halt_type: { type: string }, reason: { type: string } }
        vote: { $ref: "#/components/schemas/Round" }
        attempts:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Round"
              - properties:
                  coder: { type: string }
                  summary: { type: string }
                  steps: { type: array, items: { type: string } }
                  files: { type: array, items: { type: string } }
                  diff: { type: string }
        usage:
          type: object
          description: Tokens by model.
          additionalProperties:
            type: object
            properties: { input: { type: integer }, cached: { type: integer }, output: { type: integer } }
        elapsed_ns: { type: integer, format: int64 }
    Round:
      type: object
      properties:
        results:
          type: array
          items:
            type: object
            required: [validator_id, severity, justification]
            properties:
              validator_id: { type: string }
              severity: { type: string, enum: [pass, warn, blocker] }
              justification: { type: string }
              error: { type: boolean, description: The validator gave no verdict. }
        decision:
          type: object
          properties: { action: { type: string, enum: [proceed, log, escalate, halt] }, justification: { type: string } }
