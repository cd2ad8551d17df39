# A throwaway HBase with a Thrift2 and a REST gateway, started by the script that the tests use.
FROM maven:3.9-eclipse-temurin-17 AS jars
COPY tests/rig /opt/rig
RUN RIG_CACHE=/opt/jars /opt/rig/hbase-rig jars

FROM eclipse-temurin:17-jre
RUN useradd --uid 10001 --no-log-init --create-home hbase
COPY --from=jars --chown=10001 /opt/jars /opt/jars
COPY tests/rig docker/run-hbase /opt/rig/
ENV PATH=/opt/rig:$PATH RIG_CACHE=/opt/jars RIG_HEAP=1g RIG_GATEWAY_HOST=0.0.0.0
USER 10001
EXPOSE 8080 9090
HEALTHCHECK --interval=5s --start-period=5m CMD ["run-hbase", "check"]
CMD ["run-hbase"]
