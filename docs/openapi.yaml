openapi: 3.0.3
info:
  title: weirgate JSON API
  version: '1'
  description: Rate limit decisions for back ends in any language, served by the check listener of `weirgate serve`.
  license: { name: MIT }
servers:
  - url: http://127.0.0.1:8081
security:
  - {}
  - token: []

paths:
  /v1/take:
    post:
      operationId: take
      summary: Charge every limit of a rule if all have room, and none otherwise
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Call' } } }
      responses:
        '200': { $ref: '#/components/responses/Decision' }
        default: { $ref: '#/components/responses/Problem' }

  /v1/peek:
    post:
      operationId: peek
      summary: Tell whether a take would be allowed, and change nothing
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Call' } } }
      responses:
        '200': { $ref: '#/components/responses/Decision' }
        default: { $ref: '#/components/responses/Problem' }

  /v1/settle:
    post:
      operationId: settle
      summary: Correct a charge to its real cost, once, within an hour
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Settlement' } } }
      responses:
        '200':
          description: The charge is corrected.
          content:
            application/json:
              schema: { type: object, required: [settled], properties: { settled: { type: boolean } } }
        default: { $ref: '#/components/responses/Problem' }

  /v1/release:
    post:
      operationId: release
      summary: Give back the concurrency slots of a take, once
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Release' } } }
      responses:
        '200':
          description: The slots are free.
          content:
            application/json:
              schema: { type: object, required: [released], properties: { released: { type: boolean } } }
        default: { $ref: '#/components/responses/Problem' }

  /healthz:
    get:
      operationId: health
      summary: Tell whether decisions are made with the shared store
      security: []
      responses:
        '200':
          description: The server is deciding.
          content:
            application/json:
              schema:
                type: object
                required: [status, store]
                properties:
                  status: { type: string, enum: [ok, degraded] }
                  store: { type: string, enum: [memory, redis] }

components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: Needed if `check.token` is set. }

  responses:
    Decision:
      description: The decision, allowed or not.
      content: { application/json: { schema: { $ref: '#/components/schemas/Decision' } } }
    Problem:
      description: |
        Nothing was changed.
        400: a wrong field or receipt. 401: a wrong token. 403: a call from a browser, with no token set.
        409: a receipt that is used, or that only its own server can honour. 410: an expired receipt.
        413: a body over 64 KiB. 503: the store is down, so send the call again later.
      content: { application/problem+json: { schema: { $ref: '#/components/schemas/Problem' } } }

  schemas:
    Count: { type: integer, format: int64, minimum: 0, maximum: 1000000000000000 }

    Amount:
      description: One number for every limit, or a number for each by its name.
      oneOf:
        - $ref: '#/components/schemas/Count'
        - { type: object, additionalProperties: { $ref: '#/components/schemas/Count' } }

    Call:
      type: object
      required: [rule]
      additionalProperties: false
      properties:
        rule: { type: string, description: The name of a rule in the config file. }
        key:
          description: Whom to count. A list if the rule's key is a list; not needed if it is `global`.
          oneOf:
            - { type: string, minLength: 1 }
            - { type: array, items: { type: string, minLength: 1 } }
        ip: { type: string, description: "The client's address, so that `allow`, `deny` and address bans apply." }
        cost: { $ref: '#/components/schemas/Amount' }
        quota: { $ref: '#/components/schemas/Amount' }
        anchor: { type: string, description: 'The billing date for calendar limits, such as 2026-01-31.' }
        plan: { type: string, description: "One of the rule's plans. An unknown name stands for the default plan." }
        distinct: { type: [string, number], description: 'For a rule that counts different values, the one to count.' }
      example: { rule: resource, key: '42' }

    Settlement:
      type: object
      required: [receipt, cost]
      additionalProperties: false
      properties:
        receipt: { type: string }
        cost: { $ref: '#/components/schemas/Amount' }

    Release:
      type: object
      required: [receipt]
      additionalProperties: false
      properties:
        receipt: { type: string }

    Room:
      type: integer
      format: int64
      minimum: 0
      nullable: true
      description: Null under an unlimited plan.

    Milliseconds:
      type: integer
      format: int64
      nullable: true
      description: Null stands for never.

    Decision:
      type: object
      description: '`limit`, `remaining` and `resetMs` are those of the limit that binds most.'
      required: [allowed, limit, remaining, resetMs, retryAfterMs, limits, degraded]
      properties:
        allowed: { type: boolean }
        reason: { type: string, enum: [limited, banned, too-costly, unavailable] }
        limit: { $ref: '#/components/schemas/Room' }
        remaining: { $ref: '#/components/schemas/Room' }
        resetMs: { $ref: '#/components/schemas/Milliseconds' }
        retryAfterMs: { $ref: '#/components/schemas/Milliseconds' }
        limits:
          type: object
          additionalProperties:
            type: object
            required: [limit, remaining, resetMs]
            properties:
              limit: { $ref: '#/components/schemas/Room' }
              remaining: { $ref: '#/components/schemas/Room' }
              resetMs: { $ref: '#/components/schemas/Milliseconds' }
              plan: { type: string }
        plan: { type: string, description: 'The plan in force, if the key or the call has one.' }
        degraded: { type: boolean, description: Decided without the shared store. }
        receipt: { type: string, description: For settle and release. Present if something was charged. }

    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: { type: string }
        status: { type: integer }
        detail: { type: string }
        code: { type: string, example: UNKNOWN_RULE }
