openapi: 3.1.0
info:
  title: Lakebed
  version: 0.1.0
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: Each operation has `x-right`, the least that a token's role needs in the namespace, and `x-servers`, the kinds of server that have
    the route. A read-only server refuses every change. A GET of a policy that is not set has an empty body. Under /admin/v2, an answer that is
    given only as an object has Pulsar's form. A route for a feature that Lakebed does not offer, or for a write to the Iceberg catalog, only
    refuses, and is not listed.
servers:
- {url: 'http://127.0.0.1:8080'}
security: [{}, {token: []}]
paths:
  /ready:
    get:
      summary: 200 once clients are accepted
      x-right: none
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
  /health:
    get:
      summary: 200, or 503 while no topic can take a message
      x-right: none
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
  /metrics:
    get:
      summary: The metrics, in Prometheus's text format
      x-right: superuser
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/sql:
    post:
      summary: 'Run a query. 400 is a fault of the query, and 503 a store that is down or a busy server. An error after the first rows breaks
        the answer off, or with `TE: trailers` ends it with the trailer `lakebed-error`. In the format `cells` it is a last line with a `reason`'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Query'}}}}
      responses:
        2XX: {description: The answer, content: {'*/*': {}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/overview:
    get:
      summary: The topics that the caller may consume, as the console shows them
      x-right: any token
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: topic, in: query, schema: {type: string}, description: Answer as if the server had no other topic}
      - {name: namespace, in: query, schema: {type: string}}
      - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
      - {name: search, in: query, schema: {type: string}, description: 'A part of the name, in any case'}
      - {name: sort, in: query, schema: {enum: [state, name, lag, warm, table, rows, errors]}}
      - {name: descending, in: query, schema: {type: boolean}}
      - {name: offset, in: query, schema: {type: integer}}
      - {name: limit, in: query, schema: {type: integer}, description: 'Without it, all are given'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Overview'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/overview:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The rest of a topic's page in the console
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/TopicDetails'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/namespaces/{tenant}/{namespace}/lakePolicy:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show how tables are written and kept, for a namespace
      x-right: admin
      x-servers: [standalone, attached, read-only]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/LakePolicy'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it. What the body leaves out stays
      x-right: admin
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/LakePolicy'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/namespaces/{tenant}/{namespace}/compactionPolicy:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show when keys are compacted, for a namespace
      x-right: admin
      x-servers: [standalone, attached, read-only]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/CompactionPolicy'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it. What the body leaves out stays
      x-right: admin
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/CompactionPolicy'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/lakePolicy:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show how tables are written and kept, for a topic
      x-right: admin
      x-servers: [standalone, attached, read-only]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/LakePolicy'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it. What the body leaves out stays
      x-right: admin
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/LakePolicy'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/compactionPolicy:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show when keys are compacted, for a topic
      x-right: admin
      x-servers: [standalone, attached, read-only]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/CompactionPolicy'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it. What the body leaves out stays
      x-right: admin
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/CompactionPolicy'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/namespaces/{tenant}/{namespace}/permissions:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Each role's rights, with `admin`, which Pulsar's route lacks
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {type: array, items: {type: string}}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/namespaces/{tenant}/{namespace}/permissions/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Replace a role's rights
      x-right: admin
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {type: array, items: {enum: [produce, consume, admin]}}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Take all rights from a role
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/pauseOffload:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Stop all commits to the table
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/resumeOffload:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: End a pause, or a halt whose cause is gone
      x-right: admin
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: newTable, in: query, schema: {type: boolean}, description: 'Leave a halted table, and go on in the next'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/repair:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Mend what is damaged from the best copies that are left
      x-right: admin
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: acceptLoss, in: query, schema: {type: boolean}}
      - {name: changes, in: query, schema: {enum: [undo, keep]}, description: What is to become of another engine's changes}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Repaired'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/retype:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: How the retype fares
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Retype'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Decode the table's rows again, by today's schemas and policies
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Retype'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/forget:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The requests to forget, and how far each has come
      x-right: admin
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/ForgetStatus'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Erase messages from every tier
      x-right: admin
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/ForgetRequest'}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/ForgetAnswer'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/history:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The table's last commits, newest first
      x-right: consume
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: limit, in: query, schema: {type: integer}, description: '100 by default, and 100,000 at most'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Commit'}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/ddl:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The statements that register the table in an engine
      x-right: consume
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: for, in: query, schema: {enum: [spark, trino, clickhouse, duckdb, athena, databricks, bigquery, snowflake]}, required: true}
      - {name: name, in: query, schema: {type: string}}
      - {name: current, in: query, schema: {type: boolean}, description: Register the current table}
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/verify:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Check the table. Each line has the totals so far. If an entry is bad, the last has a `reason`
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/x-ndjson: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/storage:
    get:
      summary: The warm tier's sizes, folders and problems
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Storage'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/storage/gc:
    post:
      summary: Trim every topic, and collect garbage now
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {type: integer}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/storage/addLedgerDir:
    post:
      summary: Add a folder for entry logs
      x-right: superuser
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/storage/drainLedgerDir:
    post:
      summary: Move all entry logs out of a folder
      x-right: superuser
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/attached:
    get:
      summary: Each attached topic's table, lag, errors and partitions
      x-right: superuser
      x-servers: [attached]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/adoption:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The ledgers that another offloader has stored
      x-right: admin
      x-servers: [attached]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/OldLedger'}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/persistent/{tenant}/{namespace}/{topic}/adoption/{ledger}/{attempt}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: attempt, in: path, required: true, schema: {type: string}}
    post:
      summary: Work at one such ledger for some seconds. Repeat it with the answer's `request` while its `state` is `waiting` or `uploading`
      x-right: admin
      x-servers: [attached]
      parameters:
      - {name: entries, in: query, schema: {type: integer}, required: true}
      - {name: keepMissing, in: query, schema: {type: boolean}}
      - {name: request, in: query, schema: {type: string}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Adoption'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/ledgers/{ledger}/{attempt}:
    parameters:
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: attempt, in: path, required: true, schema: {type: string}}
    get:
      summary: 'For the broker plugin: a ledger''s index'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      responses:
        2XX: {description: The answer, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: 'For the broker plugin: prove a ledger, and store its manifest'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      - {name: entries, in: query, schema: {type: integer}, required: true}
      - {name: wait, in: query, schema: {type: integer}, description: In seconds}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: 'For the broker plugin: remove the manifest'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/ledgers/{ledger}/{attempt}/passed:
    parameters:
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: attempt, in: path, required: true, schema: {type: string}}
    get:
      summary: 'For the broker plugin: wait until the table has passed the ledger'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      - {name: entries, in: query, schema: {type: integer}, required: true}
      - {name: wait, in: query, schema: {type: integer}, description: In seconds}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/ledgers/{ledger}/{attempt}/pages/{page}:
    parameters:
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: attempt, in: path, required: true, schema: {type: string}}
    - {name: page, in: path, required: true, schema: {type: integer}}
    get:
      summary: 'For the broker plugin: a page of the ledger''s entries'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      responses:
        2XX: {description: The answer, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/ledgers/{ledger}/{attempt}/adoption:
    parameters:
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: attempt, in: path, required: true, schema: {type: string}}
    post:
      summary: 'For the broker plugin: what is to become of another driver''s ledger'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      - {name: driver, in: query, schema: {type: string}}
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: 'For the broker plugin: upload such a ledger'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      - {name: entries, in: query, schema: {type: integer}, required: true}
      - {name: wait, in: query, schema: {type: integer}, description: In seconds}
      - {name: driver, in: query, schema: {type: string}, required: true}
      - {name: bucket, in: query, schema: {type: string}}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /lakebed/v1/ledgers/{ledger}/{attempt}/adoption/failure:
    parameters:
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: attempt, in: path, required: true, schema: {type: string}}
    post:
      summary: 'For the broker plugin: say why that upload has failed'
      x-right: admin
      x-servers: [attached]
      parameters:
      - {$ref: '#/components/parameters/ledgerOwner'}
      - {name: request, in: query, schema: {type: string}, required: true}
      - {name: cause, in: query, schema: {type: string}, required: true}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/clusters:
    get:
      summary: The one cluster, `standalone`
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/clusters/{cluster}:
    parameters:
    - {name: cluster, in: path, required: true, schema: {type: string}}
    get:
      summary: The cluster's URLs
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers:
    get:
      summary: The one broker
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/{cluster}:
    parameters:
    - {name: cluster, in: path, required: true, schema: {type: string}}
    get:
      summary: The one broker
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/{cluster}/{broker}/ownedNamespaces:
    parameters:
    - {name: cluster, in: path, required: true, schema: {type: string}}
    - {name: broker, in: path, required: true, schema: {type: string}}
    get:
      summary: Every namespace, with its one bundle
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/leaderBroker:
    get:
      summary: This server
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/backlog-quota-check:
    get:
      summary: Apply the backlog quotas now
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/configuration/runtime:
    get:
      summary: Only `clusterName`
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/version:
    get:
      summary: '`Lakebed` and its version'
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/health:
    get:
      summary: As /health
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/brokers/ready:
    get:
      summary: As /ready
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/tenants:
    get:
      summary: List the tenants
      x-right: superuser
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/tenants/{tenant}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    get:
      summary: Show a tenant
      x-right: tenant admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Tenant'}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Make a tenant
      x-right: superuser
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Tenant'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace a tenant's admins
      x-right: superuser
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Tenant'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Delete a tenant
      x-right: superuser
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/force'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    get:
      summary: List a tenant's namespaces
      x-right: tenant admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: What a namespace has set, under Pulsar's names. `offloadOff` says so if no threshold is in force
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Make a namespace, and its tenant if need be. Of Pulsar's policies, the body may have retention, TTL, deduplication, the compaction
        threshold and backlog quotas
      x-right: tenant admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Delete a namespace
      x-right: tenant admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/force'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/topics:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: List its topics, with each partition by itself
      x-right: any right
      x-servers: [standalone]
      parameters:
      - {name: mode, in: query, schema: {enum: [PERSISTENT, NON_PERSISTENT, ALL]}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/bundles:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Its one bundle
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/replication:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: The one cluster
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Takes one cluster of any name, and changes nothing
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: array, items: {type: string}}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/replication:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Takes one cluster of any name, and changes nothing
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: array, items: {type: string}}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/permissions:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Each role's rights. `admin` shows as `produce` and `consume`
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {type: array, items: {type: string}}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/permissions/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Replace a role's rights
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: array, items: {type: string}}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Take all rights from a role
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/clearBacklog:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    post:
      summary: Acknowledge all messages of all topics
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/clearBacklog/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Acknowledge all for the subscriptions of one name
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/unsubscribe/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Delete a subscription from all topics
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/unload:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    put:
      summary: Have all clients connect again
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/0x00000000_0xffffffff/clearBacklog:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    post:
      summary: Acknowledge all messages of all topics, by the namespace's one bundle
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/0x00000000_0xffffffff/clearBacklog/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Acknowledge all for the subscriptions of one name, by the namespace's one bundle
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/0x00000000_0xffffffff/unsubscribe/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Delete a subscription from all topics, by the namespace's one bundle
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/0x00000000_0xffffffff/unload:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    put:
      summary: Have all clients connect again, by the namespace's one bundle
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/offloadThreshold:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the threshold's size in bytes. -1 is not set, and -2 is off
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/offloadThresholdInSeconds:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the threshold's time
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/offloadDeletionLagMs:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the deletion lag
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/isAllowAutoUpdateSchema:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show whether producers may add schemas
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: boolean}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/deduplication:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show whether deduplication is on
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: boolean}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/deduplicationEnabled:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show whether deduplication is on
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: boolean}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/removeOffloadPolicies:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    delete:
      summary: Go back to the wider thresholds, deletion lag and read priority
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/schemaCompatibilityStrategy:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show which new schemas are taken
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: string}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: string}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/schemaValidationEnforced:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show whether producers without a schema are refused
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: boolean}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/compactionThreshold:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the bytes after which keys are compacted
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/offloadPolicies:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the thresholds, the deletion lag and the read priority
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/OffloadPolicies'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/OffloadPolicies'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/retention:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the retention
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Retention'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Retention'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/messageTTL:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the TTL in seconds
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace it
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: messageTTL, in: query, schema: {type: integer}, description: In place of the body}
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/backlogQuotaMap:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Show the backlog quotas
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {$ref: '#/components/schemas/BacklogQuota'}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/namespaces/{tenant}/{namespace}/backlogQuota:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    post:
      summary: Set a backlog quota
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: backlogQuotaType, in: query, schema: {enum: [destination_storage, message_age]}}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/BacklogQuota'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Remove it
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: backlogQuotaType, in: query, schema: {enum: [destination_storage, message_age]}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/schemaCompatibilityStrategy:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show which new schemas are taken
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: string}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: string}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/schemaValidationEnforced:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show whether producers without a schema are refused
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: boolean}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: boolean}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/compactionThreshold:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show the bytes after which keys are compacted
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Set it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/offloadPolicies:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show the thresholds, the deletion lag and the read priority
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/OffloadPolicies'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/OffloadPolicies'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/retention:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show the retention
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/Retention'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace it
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Retention'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/messageTTL:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show the TTL in seconds
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Replace it
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: messageTTL, in: query, schema: {type: integer}, description: In place of the body}
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Go back to the wider level
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/backlogQuotaMap:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show the backlog quotas
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/applied'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {$ref: '#/components/schemas/BacklogQuota'}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/backlogQuota:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Set a backlog quota
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: backlogQuotaType, in: query, schema: {enum: [destination_storage, message_age]}}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/BacklogQuota'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Remove it
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: backlogQuotaType, in: query, schema: {enum: [destination_storage, message_age]}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: List topics, with each partition by itself
      x-right: any right
      x-servers: [standalone, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/partitioned:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: List the partitioned topics
      x-right: any right
      x-servers: [standalone, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/non-persistent/{tenant}/{namespace}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Always empty
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/non-persistent/{tenant}/{namespace}/partitioned:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    get:
      summary: Always empty
      x-right: any token
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    put:
      summary: Make a topic without partitions
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Delete it
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/force'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/partitions:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: How many partitions it has
      x-right: any right
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: checkAllowAutoCreation, in: query, schema: {type: boolean}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Make a topic with this many partitions
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Bring it to this many
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: integer}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Delete it
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/force'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/createMissedPartitions:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Does nothing, since no partition is ever missing
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/properties:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Show a topic's properties
      x-right: any right
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Add to them
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Remove one
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {name: key, in: query, schema: {type: string}, required: true}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/offload:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: How a partition's offload fares
      x-right: admin
      x-servers: [standalone, attached]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/OffloadStatus'}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Offload all before this id, even inside a ledger
      x-right: admin
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/compaction:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: How its key compaction fares
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Start one
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/truncate:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    delete:
      summary: Expire every message. They leave once the table has them
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/trim:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Apply retention now
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/unload:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    put:
      summary: Have its clients connect again
      x-right: admin
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/stats:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: A partition's traffic, sizes, producers and subscriptions
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/TopicStats'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/partitioned-stats:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The same for all partitions, and their sum
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/TopicStats'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/internalStats:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: A partition's ledgers, each with whether it is `warm` and `offloaded`
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/partitioned-internalStats:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The same for all partitions
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/internal-info:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Its ledgers, cursors and properties
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/lastMessageId:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The last message's id
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/messageid/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: number, in: path, required: true, schema: {type: integer}}
    get:
      summary: The first id that was published at or after a time, in milliseconds
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/ledger/{ledger}/entry/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: ledger, in: path, required: true, schema: {type: integer}}
    - {name: number, in: path, required: true, schema: {type: integer}}
    get:
      summary: One entry, with its metadata in Pulsar's headers
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/examinemessage:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: One entry, counted from either end
      x-right: consume
      x-servers: [standalone]
      parameters:
      - {name: initialPosition, in: query, schema: {enum: [earliest, latest]}}
      - {name: messagePosition, in: query, schema: {type: integer}}
      responses:
        2XX: {description: The answer, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/backlogSize:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    put:
      summary: The bytes after an id. A part of a ledger goes by its average entry
      x-right: consume
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: integer}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscriptions:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: List its subscriptions
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    put:
      summary: Make a subscription, at an id or else at the end
      x-right: consume
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Delete it
      x-right: consume
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/force'}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/properties:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    get:
      summary: Show a subscription's properties
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      summary: Replace them
      x-right: consume
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/position/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    - {name: number, in: path, required: true, schema: {type: integer}}
    get:
      summary: One entry of the backlog, counted from 1
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/analyzeBacklog:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Count the backlog. It reads at most 10,000 entries, for at most 45 seconds, and else says `aborted`
      x-right: consume
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/skip/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    - {name: number, in: path, required: true, schema: {type: integer}}
    post:
      summary: Acknowledge this many entries
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/skip_all:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Acknowledge all
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/expireMessages:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Acknowledge all up to an id
      x-right: consume
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/expireMessages/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    - {name: number, in: path, required: true, schema: {type: integer}}
    post:
      summary: Acknowledge all that is this many seconds old
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/all_subscription/expireMessages/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: number, in: path, required: true, schema: {type: integer}}
    post:
      summary: The same for all subscriptions
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/resetcursor:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    post:
      summary: Move a subscription to an id
      x-right: consume
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MessageId'}}}}
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/persistent/{tenant}/{namespace}/{topic}/subscription/{name}/resetcursor/{number}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: name, in: path, required: true, schema: {type: string}}
    - {name: number, in: path, required: true, schema: {type: integer}}
    post:
      summary: Move it to a time, in milliseconds
      x-right: consume
      x-servers: [standalone]
      responses:
        2XX: {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/schemas/{tenant}/{namespace}/{topic}/schema:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The latest schema
      x-right: any right
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      summary: Upload a schema, even before the topic is made
      x-right: produce
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/SchemaUpload'}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      summary: Hide all versions. With `force`, their numbers start again
      x-right: admin
      x-servers: [standalone]
      parameters:
      - {$ref: '#/components/parameters/force'}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/schemas/{tenant}/{namespace}/{topic}/schema/{version}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    - {name: version, in: path, required: true, schema: {type: integer}}
    get:
      summary: One version
      x-right: any right
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/schemas/{tenant}/{namespace}/{topic}/schemas:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: All versions
      x-right: any right
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/schemas/{tenant}/{namespace}/{topic}/compatibility:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Check whether a schema would be taken
      x-right: any right
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/SchemaUpload'}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /admin/v2/schemas/{tenant}/{namespace}/{topic}/version:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    post:
      summary: Find a schema's number
      x-right: any right
      x-servers: [standalone]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/SchemaUpload'}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lookup/v2/topic/persistent/{tenant}/{namespace}/{topic}:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: Where a client finds the topic
      x-right: any right
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  /lookup/v2/topic/persistent/{tenant}/{namespace}/{topic}/bundle:
    parameters:
    - {$ref: '#/components/parameters/tenant'}
    - {$ref: '#/components/parameters/namespace'}
    - {$ref: '#/components/parameters/topic'}
    get:
      summary: The one bundle
      x-right: any right
      x-servers: [standalone]
      responses:
        2XX: {description: The answer, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failure'}
  /iceberg/v1/config:
    get:
      summary: 'Iceberg REST: the catalog''s configuration'
      x-right: any token
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: warehouse, in: query, schema: {type: string}, description: A tenant; `public` by default}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /iceberg/v1/{warehouse}/namespaces:
    parameters:
    - {name: warehouse, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Iceberg REST: list the namespaces'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /iceberg/v1/{warehouse}/namespaces/{space}:
    parameters:
    - {name: warehouse, in: path, required: true, schema: {type: string}}
    - {name: space, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Iceberg REST: show a namespace'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /iceberg/v1/{warehouse}/namespaces/{space}/tables:
    parameters:
    - {name: warehouse, in: path, required: true, schema: {type: string}}
    - {name: space, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Iceberg REST: list its tables'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /iceberg/v1/{warehouse}/namespaces/{space}/tables/{table}:
    parameters:
    - {name: warehouse, in: path, required: true, schema: {type: string}}
    - {name: space, in: path, required: true, schema: {type: string}}
    - {name: table, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Iceberg REST: load a table'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /iceberg/v1/{warehouse}/namespaces/{space}/views:
    parameters:
    - {name: warehouse, in: path, required: true, schema: {type: string}}
    - {name: space, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Iceberg REST: list its views, of which there are none'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /iceberg/v1/{warehouse}/namespaces/{space}/views/{view}:
    parameters:
    - {name: warehouse, in: path, required: true, schema: {type: string}}
    - {name: space, in: path, required: true, schema: {type: string}}
    - {name: view, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Iceberg REST: always 404'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/catalogs:
    get:
      summary: 'Unity''s API: list the tenants'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/catalogs/{full_name}:
    parameters:
    - {name: full_name, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Unity''s API: show one'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/schemas:
    get:
      summary: 'Unity''s API: list the namespaces'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: catalog_name, in: query, schema: {type: string}, required: true, description: A tenant}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/schemas/{full_name}:
    parameters:
    - {name: full_name, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Unity''s API: show one'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/tables:
    get:
      summary: 'Unity''s API: list the tables'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      parameters:
      - {name: catalog_name, in: query, schema: {type: string}, required: true, description: A tenant}
      - {name: schema_name, in: query, schema: {type: string}, required: true}
      - {name: max_results, in: query, schema: {type: integer}}
      - {name: page_token, in: query, schema: {type: string}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/tables/{full_name}:
    parameters:
    - {name: full_name, in: path, required: true, schema: {type: string}}
    get:
      summary: 'Unity''s API: show one'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
  /api/2.1/unity-catalog/temporary-table-credentials:
    post:
      summary: 'Unity''s API: answers without credentials, since an engine needs its own'
      x-right: consume
      x-servers: [standalone, attached, read-only]
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        2XX: {description: The answer, content: {application/json: {schema: {type: object}}}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, bearerFormat: JWT}
  parameters:
    tenant: {name: tenant, in: path, required: true, schema: {type: string}}
    namespace: {name: namespace, in: path, required: true, schema: {type: string}}
    topic: {name: topic, in: path, required: true, schema: {type: string}}
    applied: {name: applied, in: query, schema: {type: boolean}, description: 'Give what is in force, whichever level has set it'}
    force: {name: force, in: query, schema: {type: boolean}}
    ledgerOwner: {name: name, in: query, schema: {type: string}, required: true, description: <tenant>/<namespace>/persistent/<topic>}
  responses:
    Done: {description: It is done}
    Failure: {description: It has failed, content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}}
  schemas:
    Failure:
      type: object
      properties:
        reason: {type: string}
      additionalProperties: false
    MessageId:
      type: object
      properties:
        ledgerId: {type: integer}
        entryId: {type: integer}
        partitionIndex: {type: integer}
        batchIndex: {type: integer}
    Tenant:
      type: object
      properties:
        adminRoles: {type: array, items: {type: string}}
        allowedClusters: {type: array, items: {type: string}, description: 'At most one, of any name'}
    OffloadPolicies:
      type: object
      description: An offload driver or a bucket is taken, and passed over
      properties:
        managedLedgerOffloadThresholdInBytes: {type: [integer, 'null'], description: '-1 is not set, and -2 is off'}
        managedLedgerOffloadThresholdInSeconds: {type: [integer, 'null']}
        managedLedgerOffloadDeletionLagInMillis: {type: [integer, 'null'], description: -1 keeps the warm copy}
        managedLedgerOffloadedReadPriority: {enum: [BOOKKEEPER_FIRST, TIERED_STORAGE_FIRST, null]}
    Retention:
      type: object
      properties:
        retentionTimeInMinutes: {type: integer, description: -1 is no limit}
        retentionSizeInMB: {type: integer, description: -1 is no limit}
      additionalProperties: false
    BacklogQuota:
      type: object
      properties:
        limitSize: {type: integer}
        limitTime: {type: integer}
        policy: {enum: [producer_request_hold, producer_exception, consumer_backlog_eviction]}
    SchemaUpload:
      type: object
      required: [type]
      properties:
        type: {type: string, description: 'Such as AVRO, JSON or PROTOBUF_NATIVE'}
        schema: {type: string}
        properties: {type: object, additionalProperties: {type: string}}
    OffloadStatus:
      type: object
      properties:
        status: {enum: [NOT_RUN, RUNNING, SUCCESS, ERROR], description: How the last offload that was asked for by hand has fared. Any failure
            of offload is ERROR}
        lastError: {type: string}
        firstUnoffloadedMessage: {$ref: '#/components/schemas/MessageId'}
        unoffloadedEntries: {type: integer}
        paused: {type: boolean}
        halted: {type: boolean}
        offloadOff: {type: string, description: Present while no threshold is in force}
        lastUpkeepError: {type: string}
        hint: {type: string}
        currentTable: {$ref: '#/components/schemas/CurrentTable'}
      additionalProperties: false
    TopicStats:
      type: object
      description: Pulsar's stats, with these of note
      properties:
        storageSize: {type: integer, description: 'All entries, as they were sent'}
        offloadedStorageSize: {type: integer, description: Those in confirmed commits}
        tableSize: {type: integer, description: 'The table''s live files, for the whole topic'}
        tableReplacedSize: {type: [integer, 'null'], description: Its files that wait for the vacuum}
        lastOffloadError: {type: string}
        lastUpkeepError: {type: string}
        hint: {type: string}
    LakePolicy:
      type: object
      description: Null is what the wider level says
      properties:
        layout: {enum: [mirrored, flat, null]}
        codec: {enum: [zstd, snappy, lz4, gzip, none, null]}
        commitIntervalMillis: {type: [integer, 'null']}
        containerSizeBytes: {type: [integer, 'null']}
        dataManagedByPulsar: {type: [boolean, 'null']}
        upkeep: {type: [boolean, 'null']}
        vacuumAfterMillis: {type: [integer, 'null']}
        inferJson: {type: [boolean, 'null']}
        iceberg: {type: [boolean, 'null']}
        currentTable: {enum: ['off', rewrite, vectors, null]}
        currentIntervalMillis: {type: [integer, 'null']}
        currentKey: {type: [array, 'null'], items: {type: string}}
      additionalProperties: false
    CompactionPolicy:
      type: object
      properties:
        thresholdBytes: {type: [integer, 'null']}
        maxCompactedLagMillis: {type: [integer, 'null']}
        timeToRetainMillis: {type: [integer, 'null']}
      additionalProperties: false
    Query:
      type: object
      required: [query]
      properties:
        query: {type: string}
        format: {enum: [json, csv, table, parquet, arrow, cells], description: 'json, the default, has an object on each line. cells, which the
            console uses, has a list of texts and nulls on each line, with the names first and at most 1,000 characters of each value'}
        asOf: {type: [integer, string], description: 'A table''s version, or a time'}
    Commit:
      type: object
      properties:
        version: {type: integer}
        timestamp: {type: string}
        operation: {type: [string, 'null']}
        engine: {type: [string, 'null']}
        filesAdded: {type: integer}
        filesRemoved: {type: integer}
    Repaired:
      type: object
      properties:
        complete: {type: boolean, description: False while `lost` has entries whose loss is not accepted}
        damage: {type: array}
        correctedFiles: {type: integer}
        replacedFiles: {type: integer}
        recoveredMessages: {type: integer}
        keptChangedRows: {type: integer}
        offloadedAgain: {type: array, items: {type: object}}
        lost: {type: array, items: {type: object}}
        mayReviveDeletedRows: {type: boolean}
      additionalProperties: false
    Retype:
      type: object
      properties:
        status: {enum: [NOT_RUN, RUNNING, SUCCESS, ERROR]}
        paused: {type: boolean}
        lastError: {type: [string, 'null']}
        files: {type: integer}
        surveyedFiles: {type: integer}
        finishedFiles: {type: integer}
        rewrittenFiles: {type: integer}
        retypedRows: {type: integer}
        skippedFiles: {type: integer}
        lastSkip: {type: [string, 'null']}
      additionalProperties: false
    ForgetRequest:
      type: object
      description: It has either `keys` or `where`
      properties:
        keys: {type: array, items: {type: string}}
        where: {type: string, description: A condition in SQL}
        dryRun: {type: boolean}
      additionalProperties: false
    ForgetAnswer:
      type: object
      properties:
        number: {type: [integer, 'null']}
        messages: {type: integer}
        outOfReach: {type: array, items: {type: string}}
      additionalProperties: false
    ForgetStatus:
      type: object
      properties:
        requests:
          type: array
          items:
            type: object
            properties:
              number: {type: integer}
              requestedBy: {type: [string, 'null']}
              requestedAt: {type: integer, description: 'In milliseconds, as the other times'}
              messages: {type: integer}
              completedAt: {type: [integer, 'null']}
              places:
                type: array
                items:
                  type: object
                  properties:
                    place: {type: string}
                    doneAt: {type: [integer, 'null']}
                  additionalProperties: false
              outOfReach: {type: array, items: {type: string}}
            additionalProperties: false
        outOfReach: {type: array, items: {type: string}}
        paused: {type: boolean}
        lastError: {type: [string, 'null']}
      additionalProperties: false
    State: {enum: [halted, problem, paused, behind, 'off', offloading, keptWarm, inLake, empty]}
    Throughput:
      type: object
      properties:
        stepSeconds: {type: integer}
        steps: {type: array, items: {type: array, items: {type: integer}}, description: 'For each step, the oldest first: messages in, messages
            out, and rows committed'}
      additionalProperties: false
    Overview:
      type: object
      properties:
        version: {type: string}
        attached: {type: boolean}
        readOnly: {type: boolean}
        role: {type: [string, 'null'], description: 'The caller''s, where tokens are asked for'}
        problem: {type: [string, 'null'], description: What keeps the whole server from its work}
        throughput: {$ref: '#/components/schemas/Throughput'}
        topics: {type: object, additionalProperties: {$ref: '#/components/schemas/Topic'}, description: The page that was asked for}
        order: {type: array, items: {type: string}, description: 'The same topics'' names, as they are sorted'}
        matches: {type: integer, description: How many topics pass the filters}
        states: {type: object, additionalProperties: {type: integer}, description: 'How many topics each state has, whatever the filters'}
        namespaces: {type: object, additionalProperties: {type: integer}, description: Likewise}
        attention:
          type: array
          description: The ten worst groups of topics that have the same causes
          items:
            type: object
            properties:
              state: {$ref: '#/components/schemas/State'}
              causes: {type: array, items: {type: string}}
              firstTopic: {type: string}
              topicCount: {type: integer}
            additionalProperties: false
      additionalProperties: false
    Topic:
      type: object
      description: A figure that this kind of server does not know is null
      properties:
        state: {$ref: '#/components/schemas/State'}
        causes: {type: array, items: {type: string}, description: All that is wrong. A command stands between backticks}
        partitions: {type: integer}
        warmBytes: {type: [integer, 'null']}
        coldBytes: {type: [integer, 'null']}
        waitingBytes: {type: [integer, 'null']}
        lagBytes: {type: [integer, 'null']}
        lagSeconds: {type: [integer, 'null']}
        skippedEntries: {type: [integer, 'null']}
        lastPublishTime: {type: [integer, 'null']}
        offloadOff: {type: [string, 'null']}
        paused: {type: boolean}
        halted: {type: boolean}
        problems: {type: array, items: {type: string}}
        messagesIn: {type: integer}
        messagesOut: {type: integer}
        rowsCommitted: {type: integer}
        table: {$ref: '#/components/schemas/Table'}
      additionalProperties: false
    Table:
      type: object
      properties:
        version: {type: [integer, 'null'], description: Null before the first commit}
        files: {type: integer}
        bytes: {type: integer}
        rows: {type: integer}
        rowsWithErrors: {type: integer}
        replacedBytes: {type: [integer, 'null'], description: The files that wait for the vacuum}
        lastPublishTime: {type: [integer, 'null']}
        appended: {type: object, additionalProperties: {type: integer}, description: What this process has committed}
        proofs: {type: object, additionalProperties: {type: integer}}
        lostRanges: {type: integer}
        unsettledRewrites: {type: integer}
        hint: {type: [string, 'null']}
        icebergVersion: {type: [integer, 'null']}
        current: {oneOf: [{$ref: '#/components/schemas/CurrentTable'}, {type: 'null'}]}
      additionalProperties: false
    CurrentTable:
      type: object
      properties:
        version: {type: [integer, 'null']}
        icebergVersion: {type: [integer, 'null']}
        replacedBytes: {type: [integer, 'null']}
        files: {type: integer}
        bytes: {type: integer}
        rows: {type: integer}
        appliedMessages: {type: integer}
        keylessMessages: {type: integer}
        undecodedMessages: {type: integer}
        behindRows: {type: integer}
        lagSeconds: {type: integer}
        lastRoundMillis: {type: integer}
        lastRoundMessages: {type: integer}
      additionalProperties: false
    TopicDetails:
      type: object
      properties:
        subscriptions:
          type: array
          description: The 100 with the largest backlogs
          items:
            type: object
            properties:
              name: {type: string}
              backlogEntries: {type: integer}
              backlogBytes: {type: integer}
              consumers: {type: [integer, 'null']}
            additionalProperties: false
        subscriptionCount: {type: integer}
        partitions: {type: array, items: {type: object}, description: The last 100 ledgers of each of the first 64 partitions}
        schemas: {type: array, items: {type: object}, description: The last 20 versions}
        policies: {type: object, description: Those in force}
        throughput: {$ref: '#/components/schemas/Throughput'}
      additionalProperties: false
    Storage:
      type: object
      properties:
        usedBytes: {type: integer}
        journalBytes: {type: integer}
        metadataBytes: {type: integer}
        indexBytes: {type: integer}
        logBytes: {type: integer}
        liveBytes: {type: integer}
        ledgers: {type: integer}
        openLedgers: {type: integer}
        entries: {type: integer}
        quotaBytes: {type: integer}
        folders: {type: array, items: {type: object}}
        isShortOfSpace: {type: boolean}
        problems: {type: array, items: {type: string}}
    Folder:
      type: object
      required: [path]
      properties:
        path: {type: string, description: An absolute path on the server}
      additionalProperties: false
    OldLedger:
      type: object
      properties:
        partition: {type: string}
        ledger: {type: integer}
        attempt: {type: string, description: The UUID under which the other driver has stored it}
        entries: {type: integer}
        bytes: {type: integer}
        adopted: {type: [object, 'null'], description: 'The `objects` that it no longer needs, and its `unprovedEntries`'}
      additionalProperties: false
    Adoption:
      type: object
      properties:
        state: {enum: [waiting, uploading, failed, adopted, dropped]}
        request: {type: [string, 'null']}
        cause: {type: string}
        isFinal: {type: boolean}
        objects: {type: array, items: {type: string}}
        unprovedEntries: {type: integer}
