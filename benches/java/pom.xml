<?xml version="1.0" encoding="UTF-8"?>
<!-- Only names the peers' jars. jvm.py fetches them and compiles the drivers. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>whilst</groupId>
  <artifactId>benchmark-peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <drools.version>10.2.0</drools.version>
    <esper.version>9.0.0</esper.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.drools</groupId>
      <artifactId>drools-engine</artifactId>
      <version>${drools.version}</version>
    </dependency>
    <dependency>
      <groupId>org.drools</groupId>
      <artifactId>drools-engine-classic</artifactId>
      <version>${drools.version}</version>
    </dependency>
    <dependency>
      <groupId>com.espertech</groupId>
      <artifactId>esper-compiler</artifactId>
      <version>${esper.version}</version>
    </dependency>
    <dependency>
      <groupId>com.espertech</groupId>
      <artifactId>esper-runtime</artifactId>
      <version>${esper.version}</version>
    </dependency>
  </dependencies>
</project>
