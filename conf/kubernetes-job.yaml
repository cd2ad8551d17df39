# Copies the eight shards of a plan, one in each pod. See docs/scaling.md. For Kubernetes 1.29 and later.
apiVersion: batch/v1
kind: Job
metadata:
  name: hbferry-copy
spec:
  completionMode: Indexed
  completions: 8 # as the plan's --shards, and as --shard below
  parallelism: 8
  backoffLimitPerIndex: 5
  # A shard's state is locked until its last pod has gone.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # Cells were withheld, and another try would withhold them too.
      - action: FailIndex
        onExitCodes: {operator: In, values: [3]}
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: hbferry
          image: registry.example.com/hbferry:latest # from docker/Dockerfile
          args:
            - copy
            - --config=/job/job.conf
            - --plan=/job/plan.json
            - --shard=$(SHARD)/8
            - --state=/state/
            - --memory=256MB
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /job, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: job
          secret: {secretName: hbferry-job}
        - name: state
          persistentVolumeClaim: {claimName: hbferry-state}
