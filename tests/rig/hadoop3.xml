<!-- The Hadoop on which the tests run HBase's own tools. Version 2 needs native libraries for most codecs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId>
  <artifactId>hadoop3</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client-api</artifactId>
      <version>3.4.1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client-runtime</artifactId>
      <version>3.4.1</version>
    </dependency>
    <dependency>
      <groupId>org.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.8.0</version>
    </dependency>
    <!-- Only for its libhadoop.so, which has zstd. -->
    <dependency>
      <groupId>io.trino.hadoop</groupId>
      <artifactId>hadoop-apache</artifactId>
      <version>3.2.0-18</version>
    </dependency>
  </dependencies>
</project>
