apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addons.vitals.dev
spec:
  group: vitals.dev
  names:
    categories:
    - vitals
    kind: Addon
    plural: addons
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.summary
      name: Healthy
      type: string
    - jsonPath: .status.health
      name: Worst
      type: string
    - jsonPath: .status.countedAt
      name: Counted
      type: date
    - jsonPath: .status.conditions[0].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[0].message
      name: Error
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              checks:
                description: What to try, from where the agent runs.
                items:
                  description: >-
                    Tries the addon from where the agent runs. It has exactly one of the seven
                    kinds.
                  properties:
                    admission:
                      description: A create, always as a dry run, must be admitted or denied.
                      properties:
                        expect:
                          description: Denied means denied by a webhook or an admission policy.
                          enum:
                          - Admitted
                          - Denied
                          type: string
                        object:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - object
                      - expect
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    clusters:
                      description: The check applies only on these clusters.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    dns:
                      description: A name must resolve to an address.
                      properties:
                        name:
                          type: string
                        server:
                          description: HOST:PORT. Left out, the agent's resolver.
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    every:
                      description: The time between runs. The default is 30s.
                      type: string
                    failureThreshold:
                      description: So many runs in a row must fail before the check does. The default is 3.
                      format: int32
                      type: integer
                    grpc:
                      description: The standard gRPC health service must say SERVING.
                      properties:
                        address:
                          description: HOST:PORT.
                          type: string
                        ca:
                          description: Authorities to trust, in PEM, in place of the system's.
                          type: string
                        caFrom:
                          description: >-
                            Trusts the `caBundle` of an object, as each agent reads it on its own cluster
                            at each run.
                          properties:
                            kind:
                              description: >-
                                ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService or
                                CustomResourceDefinition.
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        insecureSkipVerify:
                          description: Any certificate will do.
                          type: boolean
                        serverName:
                          description: The name that the certificate must have. Left out, the host's.
                          type: string
                        service:
                          description: Left out, the server as a whole.
                          type: string
                        tls:
                          type: boolean
                      required:
                      - address
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    http:
                      description: A GET must give the expected answer.
                      properties:
                        ca:
                          description: Authorities to trust, in PEM, in place of the system's.
                          type: string
                        caFrom:
                          description: >-
                            Trusts the `caBundle` of an object, as each agent reads it on its own cluster
                            at each run.
                          properties:
                            kind:
                              description: >-
                                ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService or
                                CustomResourceDefinition.
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        contains:
                          description: Text that the body must have.
                          type: string
                        insecureSkipVerify:
                          description: Any certificate will do.
                          type: boolean
                        serverName:
                          description: The name that the certificate must have. Left out, the host's.
                          type: string
                        status:
                          description: Left out, any 2xx.
                          items:
                            format: int32
                            type: integer
                          type: array
                        url:
                          type: string
                      required:
                      - url
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    metric:
                      description: Every series of a name must meet an expectation, and one must exist.
                      properties:
                        ca:
                          description: Authorities to trust, in PEM, in place of the system's.
                          type: string
                        caFrom:
                          description: >-
                            Trusts the `caBundle` of an object, as each agent reads it on its own cluster
                            at each run.
                          properties:
                            kind:
                              description: >-
                                ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService or
                                CustomResourceDefinition.
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        expect:
                          description: CEL over `value`, `labels` and `rate`.
                          type: string
                        insecureSkipVerify:
                          description: Any certificate will do.
                          type: boolean
                        series:
                          type: string
                        serverName:
                          description: The name that the certificate must have. Left out, the host's.
                          type: string
                        url:
                          description: A page in Prometheus' text format.
                          type: string
                      required:
                      - url
                      - series
                      - expect
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      type: string
                    tcp:
                      description: A port must take a connection. Nothing is sent.
                      properties:
                        address:
                          description: HOST:PORT.
                          type: string
                      required:
                      - address
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: The time that one run may take. The default is 5s.
                      type: string
                    tls:
                      description: >-
                        A server's certificate must be within its dates. With `ca` or `caFrom`, its
                        chain and name count too.
                      properties:
                        address:
                          description: HOST:PORT.
                          type: string
                        ca:
                          description: Authorities to trust, in PEM.
                          type: string
                        caFrom:
                          description: >-
                            Trusts the `caBundle` of an object, as each agent reads it on its own cluster
                            at each run.
                          properties:
                            kind:
                              description: >-
                                ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService or
                                CustomResourceDefinition.
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        serverName:
                          description: The name that the certificate must have. Left out, the host's.
                          type: string
                      required:
                      - address
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              clusters:
                description: The clusters that should have it. Left out, every cluster.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dependsOn:
                description: >-
                  Addons that it cannot work without. While one of them fails, only that one
                  alerts.
                items:
                  type: string
                type: array
              owner:
                description: Who is paged. It travels with every alert.
                type: string
              probes:
                description: What to read of Kubernetes. An addon needs a probe or a check.
                items:
                  description: >-
                    Resources of an addon. With neither `resource` nor `kind`, it covers every
                    workload kind.
                  properties:
                    clusters:
                      description: The probe applies only on these clusters.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    feedback:
                      description: Further values to report.
                      items:
                        properties:
                          jsonPath:
                            description: In the dialect of `kubectl -o jsonpath`.
                            type: string
                          name:
                            type: string
                        required:
                        - name
                        - jsonPath
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    group:
                      description: The API group. Left out, the core group.
                      type: string
                    kind:
                      description: In place of `resource`.
                      type: string
                    minReady:
                      description: Its workloads must want pods, and have this many ready.
                      format: int32
                      type: integer
                    name:
                      description: A name, or a pattern with `*`.
                      type: string
                    namespace:
                      description: Left out or `*`, every namespace.
                      type: string
                    optional:
                      description: Absent is fine; present and broken is not.
                      type: boolean
                    parts:
                      description: What its Flux or Argo CD objects list as their parts is probed too.
                      type: boolean
                    resource:
                      type: string
                    selector:
                      description: Labels that the resources must have.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              progressDeadline:
                description: How long a resource may be Progressing without progress. The default is 10m.
                type: string
              runbook:
                description: Where to read what to do. It travels with every alert.
                type: string
              severity:
                description: Of its failures. The default is critical.
                enum:
                - critical
                - warning
                - info
                type: string
              tolerance:
                description: How long routine churn is excused. The default is 2m.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Written by the hub. It has nothing of any one cluster.
            properties:
              conditions:
                description: "`Ready` says whether the hub accepted this generation."
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: "Ordered as an addon combines them: False wins over Unknown, and Unknown over True."
                      enum:
                      - "False"
                      - Unknown
                      - "True"
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
              countedAt:
                description: "Of an Addon: when its clusters were counted. While a hub runs, that is within five minutes."
                format: date-time
                type: string
              health:
                description: "Of an Addon: the worst health among its clusters."
                enum:
                - Degraded
                - Missing
                - Unknown
                - Progressing
                - Suspended
                - Healthy
                type: string
              healthyClusters:
                description: "Of an Addon: how many of its clusters are Healthy, and not stale."
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              summary:
                description: "Of an Addon: its healthy clusters out of all, as text."
                type: string
              totalClusters:
                description: "Of an Addon: how many clusters it applies to."
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.vitals.dev
spec:
  group: vitals.dev
  names:
    categories:
    - vitals
    kind: Cluster
    plural: clusters
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[0].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[0].message
      name: Error
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              grace:
                description: >-
                  How long its verdicts stand once it is not heard, in place of the hub's
                  `--grace`.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Written by the hub. It has nothing of any one cluster.
            properties:
              conditions:
                description: "`Ready` says whether the hub accepted this generation."
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: "Ordered as an addon combines them: False wins over Unknown, and Unknown over True."
                      enum:
                      - "False"
                      - Unknown
                      - "True"
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
              countedAt:
                description: "Of an Addon: when its clusters were counted. While a hub runs, that is within five minutes."
                format: date-time
                type: string
              health:
                description: "Of an Addon: the worst health among its clusters."
                enum:
                - Degraded
                - Missing
                - Unknown
                - Progressing
                - Suspended
                - Healthy
                type: string
              healthyClusters:
                description: "Of an Addon: how many of its clusters are Healthy, and not stale."
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              summary:
                description: "Of an Addon: its healthy clusters out of all, as text."
                type: string
              totalClusters:
                description: "Of an Addon: how many clusters it applies to."
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healthrules.vitals.dev
spec:
  group: vitals.dev
  names:
    categories:
    - vitals
    kind: HealthRule
    plural: healthrules
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: For
      type: string
    - jsonPath: .status.conditions[0].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[0].message
      name: Error
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              apiVersion:
                description: In place of `group`, as Flux writes it. The rule holds for every version.
                type: string
              cases:
                description: The first that matches wins.
                items:
                  properties:
                    available:
                      description: The resource still serves, though it is not Healthy.
                      type: boolean
                    condition:
                      description: >-
                        A condition that the status must have, such as `Ready=False`. It gives the
                        reason and the message.
                      type: string
                    health:
                      description: Ordered worst first, so the worst of several is their minimum.
                      enum:
                      - Degraded
                      - Missing
                      - Unknown
                      - Progressing
                      - Suspended
                      - Healthy
                      type: string
                    message:
                      description: CEL that gives the message.
                      type: string
                    reason:
                      type: string
                    transient:
                      description: >-
                        The fault often passes by itself, so it is Progressing until it has lasted the
                        tolerance.
                      type: boolean
                    when:
                      description: >-
                        CEL over `metadata`, `spec`, `status` and `now`. Left out, the case always
                        matches.
                      type: string
                  required:
                  - health
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              current:
                description: "Flux's form, in place of `cases`: CEL that is true when the resource is healthy."
                type: string
              failed:
                description: "Flux's form: CEL that is true when the resource has failed."
                type: string
              group:
                description: The API group. Left out, the core group.
                type: string
              inProgress:
                description: "Flux's form: CEL that is true while the resource is progressing."
                type: string
              kind:
                description: Left out, every kind of the group that has no rule of its own.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Written by the hub. It has nothing of any one cluster.
            properties:
              conditions:
                description: "`Ready` says whether the hub accepted this generation."
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: "Ordered as an addon combines them: False wins over Unknown, and Unknown over True."
                      enum:
                      - "False"
                      - Unknown
                      - "True"
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
              countedAt:
                description: "Of an Addon: when its clusters were counted. While a hub runs, that is within five minutes."
                format: date-time
                type: string
              health:
                description: "Of an Addon: the worst health among its clusters."
                enum:
                - Degraded
                - Missing
                - Unknown
                - Progressing
                - Suspended
                - Healthy
                type: string
              healthyClusters:
                description: "Of an Addon: how many of its clusters are Healthy, and not stale."
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              summary:
                description: "Of an Addon: its healthy clusters out of all, as text."
                type: string
              totalClusters:
                description: "Of an Addon: how many clusters it applies to."
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: silences.vitals.dev
spec:
  group: vitals.dev
  names:
    categories:
    - vitals
    kind: Silence
    plural: silences
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.conditions[0].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[0].message
      name: Error
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              addons:
                description: Left out, every addon, and the loss of the cluster.
                items:
                  type: string
                type: array
              clusters:
                description: Left out, every cluster.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              comment:
                description: Why it is there.
                type: string
              duration:
                description: How long it lasts each time.
                type: string
              from:
                description: When it begins. Left out, when it is made.
                type: string
              schedule:
                description: When it begins each time, as a CronJob writes it.
                type: string
              timeZone:
                description: Of the schedule, such as Europe/Berlin. The default is UTC.
                type: string
              until:
                description: When it ends. One with a schedule may go on for ever.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Written by the hub. It has nothing of any one cluster.
            properties:
              conditions:
                description: "`Ready` says whether the hub accepted this generation."
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: "Ordered as an addon combines them: False wins over Unknown, and Unknown over True."
                      enum:
                      - "False"
                      - Unknown
                      - "True"
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
              countedAt:
                description: "Of an Addon: when its clusters were counted. While a hub runs, that is within five minutes."
                format: date-time
                type: string
              health:
                description: "Of an Addon: the worst health among its clusters."
                enum:
                - Degraded
                - Missing
                - Unknown
                - Progressing
                - Suspended
                - Healthy
                type: string
              healthyClusters:
                description: "Of an Addon: how many of its clusters are Healthy, and not stale."
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              summary:
                description: "Of an Addon: its healthy clusters out of all, as text."
                type: string
              totalClusters:
                description: "Of an Addon: how many clusters it applies to."
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
